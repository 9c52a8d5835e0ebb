# A job whose steps run under corral. See docs/teams.md.
name: agent
on: workflow_dispatch

jobs:
  agent:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with: {repository: YOUR-ORG/corral, path: .corral-source}
      - name: Install corral
        run: mv .corral-source "$RUNNER_TEMP/corral" && "$RUNNER_TEMP/corral/scripts/setup"
      - name: Work
        id: work
        shell: corral --profile ci bash -e {0}
        run: |
          echo "files=$(git ls-files | wc -l)" >> "$GITHUB_OUTPUT"
          echo "Done under corral." >> "$GITHUB_STEP_SUMMARY"
      - name: Report
        if: always()
        run: |
          corral log --workspace . --summary >> "$GITHUB_STEP_SUMMARY"
          corral log --workspace . --json > "$RUNNER_TEMP/corral.jsonl"
