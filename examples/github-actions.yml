# Fails a pull request that makes the agent worse, and says why. Copy it to .github/workflows/.
#
# It runs the base branch three times and the pull request once, so it needs no stored history.
# The repository holds dedrift.toml, canaries.yaml and the agent. Set the variable
# DEDRIFT_REPOSITORY to the owner/name of your clone of dedrift, and the secret MY_API_KEY. If the
# clone is private, set the secret DEDRIFT_TOKEN to a token that may read its contents.
name: Agent behaviour

on: pull_request

permissions: {}

concurrency:
  group: dedrift-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # This job runs the pull request's code, so its token can only read.
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      comment: ${{ steps.keep.outputs.artifact-id }}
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
          token: ${{ secrets.DEDRIFT_TOKEN || github.token }}
          path: dedrift-clone
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install dedrift (add the agent's own requirements here)
        run: pip install ./dedrift-clone

      - name: Run both versions, each on its own suite
        env:
          MY_API_KEY: ${{ secrets.MY_API_KEY }}
        run: |
          dedrift canary run --project base --cycles 3
          dedrift baseline set --project base --first 3
          mv base/.dedrift change/
          dedrift canary run --project change --candidate pull-request

      - name: Compare
        run: dedrift compare --project change pull-request --fail-on regression --markdown comment.md

      - name: Show the result on the run's page
        if: ${{ !cancelled() && hashFiles('comment.md') }}
        run: cat comment.md >> "$GITHUB_STEP_SUMMARY"
      - id: keep
        if: ${{ !cancelled() && hashFiles('comment.md') }}
        uses: actions/upload-artifact@v4
        with:
          name: comment
          path: comment.md
          retention-days: 1
          overwrite: true

  # This job may write to the pull request, so it runs none of its code. Delete it if the run's
  # page is enough. A fork's token cannot comment.
  comment:
    needs: compare
    if: >-
      ${{ failure() && needs.compare.outputs.comment
      && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: comment
      - name: Say why the gate failed
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md
