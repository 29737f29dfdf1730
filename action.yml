name: heal
description: Gives failing Python tests a verified fix, or a report. See docs/ci.md.
branding: { icon: activity, color: green }

inputs:
  command:
    description: ci runs the tests and the model, and uploads the artifacts. publish delivers from them.
    default: ci
  deliver:
    description: none, comment, pr or push. The default is none for ci, and pr for publish.
    default: ""
  arguments:
    description: More arguments, quoted as in a shell, such as `--max-dollars 1 -- tests/unit`.
    default: ""
  token:
    description: For ci it needs only to read, unless that also delivers.
    default: ${{ github.token }}
  artifact:
    description: The artifact's name. Give each job of a matrix its own.
    default: heal

outputs:
  status:
    description: Of ci, one of green, healed, degraded and error.
    value: ${{ steps.heal.outputs.status }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: { python-version: "3.12", update-environment: false } # the project's interpreter stays first on PATH
    - name: Install heal
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/heal"
        "$RUNNER_TEMP/heal/bin/python" -I -m pip install --quiet "${GITHUB_ACTION_PATH}[ci]"
    - if: inputs.command == 'publish'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.artifact }} # unlike a name, a pattern may match nothing
        merge-multiple: true
        path: ${{ runner.temp }}/heal-artifacts
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ github.event.workflow_run && github.token || '' }}
    - id: heal
      name: Run heal
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        DELIVER: ${{ inputs.deliver }}
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        artifacts="$RUNNER_TEMP/heal-artifacts"
        case "$COMMAND" in
          ci) words=(ci --artifacts "$artifacts") ;;
          publish) words=(publish "$artifacts") ;;
          *) echo "heal: the input 'command' is ci or publish" >&2; exit 2 ;;
        esac
        if [[ $COMMAND == publish && ! -e $artifacts/ci.json ]]; then
          echo "heal left no artifacts, so there is nothing to deliver."
          exit 0
        fi
        if [[ -n $DELIVER ]]; then words+=(--deliver "$DELIVER"); fi
        xargs -r printf '%s\0' <<<"$ARGUMENTS" >"$RUNNER_TEMP/heal-arguments"
        while IFS= read -r -d '' word; do words+=("$word"); done <"$RUNNER_TEMP/heal-arguments"
        "$RUNNER_TEMP/heal/bin/heal" "${words[@]}"
    - if: always() && inputs.command == 'ci'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/heal-artifacts
        overwrite: true
