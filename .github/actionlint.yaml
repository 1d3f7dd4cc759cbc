paths:
  # cargo-dist generates this file, and `dist generate --check` refuses any edit to it.
  .github/workflows/release.yml:
    ignore:
      - "shellcheck reported issue in this script: SC[0-9]+:(info|style):"
