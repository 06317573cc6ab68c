// Return each text within an element that has less contrast than WCAG's level AA asks for.
(root) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  /** Paint the backgrounds from the page's down to an element's, and then `text` if given. */
  function luminance(element, text) {
    const styles = [];
    for (let each = element; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    canvas.reset();
    const paint = (colour) => {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    };
    for (const style of styles) {
      canvas.globalAlpha *= style.opacity;
      paint(style.backgroundColor);
    }
    if (text) paint(text);
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((n) => linear(n / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  const faint = [];
  for (const element of [root, ...root.querySelectorAll("*")]) {
    if (!element.checkVisibility({ visibilityProperty: true })) continue;
    const hasText = [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const parts = [
      ...(hasText || element.matches("input, select, textarea") ? [null] : []),
      ...(element.placeholder ? ["::placeholder"] : []),
    ];
    for (const part of parts) {
      const pair = [luminance(element), luminance(element, getComputedStyle(element, part).color)];
      const ratio = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
      if (ratio < 4.5) faint.push(`${ratio.toFixed(2)}: ${element.outerHTML.slice(0, 80)}`);
    }
  }
  return faint;
};
