# The same checks as `.ci/run lint`, with the same tools: those of `pip install -e ".[lint]"`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^sepgpu/.*\.py$
        pass_filenames: false
      - id: lint-imports
        name: import contracts
        entry: .venv/bin/lint-imports
        language: system
        files: ^(sepgpu/.*\.py|pyproject\.toml)$
        pass_filenames: false
