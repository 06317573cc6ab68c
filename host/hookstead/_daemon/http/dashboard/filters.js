// A toolbar of filters, whose values are kept in the page's address.

import { saveQuery } from "./address.js";
import { el, reconcile } from "./dom.js";
import { oneLine } from "./format.js";

export class Filters {
  #onChange;

  /** `values` has each filter by the name that the daemon's route gives it. */
  constructor(values, onChange) {
    this.values = values;
    this.#onChange = onChange;
  }

  get isNarrowed() {
    return Object.values(this.values).some(Boolean);
  }

  set(name, value) {
    this.values = { ...this.values, [name]: value };
    saveQuery(this.values);
    this.#onChange();
  }

  searchBox(name, label) {
    const labels = { placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" };
    const oninput = (event) => this.set(name, event.target.value);
    return el("input.search", { type: "search", ...labels, value: this.values[name], oninput });
  }

  select(name, label, pairs) {
    const onchange = (event) => this.set(name, event.target.value);
    return this.setChoices(el("select", { name, "aria-label": label, onchange }), pairs);
  }

  /** A value from the address is always among the choices, so no filter applies unseen. */
  setChoices(select, pairs) {
    const chosen = this.values[select.name] ?? "";
    const isListed = pairs.some(([value]) => value === chosen);
    const choice = ([value, text]) => ({ key: value, draw: () => el("option", { value }, text) });
    reconcile(select, (isListed ? pairs : [...pairs, [chosen, oneLine(chosen)]]).map(choice));
    select.value = chosen;
    return select;
  }

  /** A filter that has no menu, as a button that removes it. */
  chip(name, text) {
    const onclick = () => {
      chip.remove();
      this.set(name, "");
    };
    const labels = { type: "button", "aria-label": `Remove the filter: ${text}` };
    const chip = el("button.chip", { ...labels, onclick }, `${text} ×`);
    return chip;
  }
}
