# Read by Zensical. `nox -s docs` copies docs/ to build/docs, fills in the reference, and builds it.
site_name: hookstead
site_description: A hook host for AI agents
docs_dir: build/docs
site_dir: build/site
use_directory_urls: false # So that the site works when it is opened as files.

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs]
extra_css: [site.css]

markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - autorefs: { link_titles: false }
  - mkdocstrings:
      enable_inventory: false
      handlers:
        python:
          paths: [host]
          options:
            extensions: [docs/_site/public_api.py]
            docstring_options: { warnings: false }
            docstring_section_style: list
            line_length: 80
            merge_init_into_class: true
            preload_modules: [hookstead_launcher]
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Start:
      - index.md
      - start/guard.md
      - start/plugin.md
      - start/framework.md
      - start/app.md
      - start/team.md
      - glossary.md
  - How to:
      - how-to/allow-a-call.md
      - how-to/find-a-call.md
      - how-to/add-a-rule.md
      - how-to/replay.md
      - how-to/undo.md
      - how-to/serve-tools.md
      - how-to/test-a-plugin.md
      - how-to/ship-a-plugin.md
      - how-to/read-a-command.md
      - how-to/run-a-command.md
      - how-to/add-a-client.md
      - how-to/add-a-provider.md
  - Plugins:
      - plugins.md
      - extending.md
      - pluggy.md
      - First-party plugins:
          - plugins/index.md
          - plugins/guard.md
          - plugins/redact.md
          - plugins/audit.md
          - plugins/checkpoint.md
          - plugins/context.md
          - plugins/env.md
          - plugins/gate.md
          - plugins/lint.md
          - plugins/mcp.md
          - plugins/memory.md
          - plugins/native.md
          - plugins/native-opencode.md
          - plugins/notify.md
          - plugins/tools.md
  - Clients: clients.md
  - Frameworks:
      - frameworks.md
      - frameworks/agent-framework.md
      - frameworks/google-adk.md
      - frameworks/langchain.md
      - frameworks/openai-agents.md
      - frameworks/pydantic-ai.md
      - frameworks/strands.md
      - sessions.md
  - Agents:
      - agents.md
      - apps.md
      - threads.md
      - models.md
      - models/anthropic.md
      - models/pydantic-ai.md
  - Operations:
      - daemon.md
      - dashboard.md
      - deployment.md
      - executors.md
      - security.md
  - Reference:
      - reference/cli.md
      - reference/configuration.md
      - reference/settings.md
      - reference/hooks.md
      - reference/hookspecs.md
      - reference/events.md
      - reference/event-types.md
      - reference/api.md
      - reference/routes.md
      - Python:
          - reference/python.md
          - reference/adapters.md
          - reference/client.md
          - reference/integrations.md
          - reference/providers.md
          - reference/shell.md
          - reference/testing.md
  - About:
      - architecture.md
      - performance.md
      - comparison.md
      - contributing.md
