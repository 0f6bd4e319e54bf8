# Fails a pull request that changes the agent's behaviour. Copy it to .github/workflows/.
#
# It runs the base branch three times and the pull request once, so it needs no stored history.
# The repository holds dedrift.toml, canaries.yaml and the agent. Set the variable
# DEDRIFT_REPOSITORY to the owner/name of your clone of dedrift, and the secret MY_API_KEY.
name: Agent behaviour

on: pull_request

permissions:
  contents: read

concurrency:
  group: dedrift-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          path: change
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.DEDRIFT_REPOSITORY }}
          path: dedrift-clone
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install dedrift (add the agent's own requirements here)
        run: pip install ./dedrift-clone

      - name: Run both versions, on the base branch's suite
        env:
          MY_API_KEY: ${{ secrets.MY_API_KEY }}
        run: |
          dedrift canary run --project base --cycles 3
          dedrift baseline set --project base --first 3
          mv base/.dedrift change/
          dedrift canary run --project change --suite base/canaries.yaml --candidate pull-request

      - name: Compare
        run: dedrift compare --project change pull-request
