name: Validate Cline plugins
description: Checks that plugins would work in Cline, and leaves clinch on PATH for later steps

inputs:
  plugins:
    description: Files, packages, install sources or folders of plugins, one on each line
    default: .
  strict:
    description: Whether warnings fail the step
    default: "true"
  shard:
    description: This job's share of the plugins, such as 2/5
    default: ""
  baseline:
    description: An earlier version to compare with
    default: ""
  arguments:
    description: More options for `clinch plugin validate`, such as --ignore install-script
    default: ""
  sarif:
    description: A file to write a SARIF report to
    default: ""
  sha256:
    description: The SHA-256 that the release archive must have. With it, clinch is never built
    default: ""
  releases:
    description: A mirror of the releases, which holds their vX.Y.Z folders
    default: ""

runs:
  using: composite
  steps:
    - id: archive
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" download'
      env:
        RELEASES: ${{ inputs.releases }}
        SHA256: ${{ inputs.sha256 }}
    # The cache serves only a build, since nothing verifies what it holds.
    - id: source
      if: steps.archive.outputs.absent == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" identify'
    - id: cache
      if: steps.archive.outputs.absent == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/clinch-bin
        key: clinch-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.system }}-${{ steps.source.outputs.digest }}
    - if: steps.archive.outputs.absent == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" build'
    # Now, since a job that fails saves nothing at its end.
    - if: steps.archive.outputs.absent == 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/clinch-bin
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" validate'
      # Through variables, so that no input is ever read as shell code.
      env:
        PLUGINS: ${{ inputs.plugins }}
        STRICT: ${{ inputs.strict }}
        SHARD: ${{ inputs.shard }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
        SARIF: ${{ inputs.sarif }}
