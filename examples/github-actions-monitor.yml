# Watches the agent every hour, with no server of your own. Copy it to .github/workflows/.
#
# The store goes from run to run in the repository's cache. It holds the agent's answers, and any
# workflow can read that cache, a pull request's included: use a private repository.
#
# The repository holds dedrift.toml and canaries.yaml. Set the variable DEDRIFT_REPOSITORY to the
# owner/name of your clone of dedrift, and the secrets MY_API_KEY and DEDRIFT_WEBHOOK. If the clone
# is private, set the secret DEDRIFT_TOKEN to a token that may read its contents. Then:
#
#   gh workflow run github-actions-monitor.yml -f action=start
#   gh workflow run github-actions-monitor.yml -f action=ack -f incident=INC-1 -f reason='On it'
name: Agent monitor

on:
  schedule:
    - cron: "7 * * * *"
  workflow_dispatch:
    inputs:
      action:
        description: Start a history, run a cycle, or decide on an incident
        type: choice
        options: [monitor, start, ack, accept, undo]
        default: monitor
      incident:
        description: For ack, accept and undo, such as INC-1
      reason:
        description: Why, for the record

permissions:
  contents: read

# One run at a time, or the later would save a store without the earlier's work.
concurrency:
  group: dedrift-store
  cancel-in-progress: false

jobs:
  monitor:
    # Another branch has a cache of its own, where a decision would be lost.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 70
    env:
      ACTION: ${{ inputs.action || 'monitor' }}
    steps:
      - uses: actions/checkout@v5
        with:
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

      - name: Fetch the newest store
        uses: actions/cache/restore@v4
        with:
          path: store.db
          key: dedrift-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: dedrift-store-
      # Only `start` may go on without it. Else one failed download would begin a new history.
      - id: restore
        name: Restore it
        run: |
          if [ ! -e store.db ] && [ "$ACTION" != start ]; then
            echo "::error::There is no store. To begin a new history, run this with action=start."
            exit 1
          fi
          dedrift restore store.db --if-exists

      - name: Run a cycle
        if: env.ACTION == 'monitor' || env.ACTION == 'start'
        timeout-minutes: 55
        env:
          MY_API_KEY: ${{ secrets.MY_API_KEY }}
          DEDRIFT_WEBHOOK: ${{ secrets.DEDRIFT_WEBHOOK }}
        run: dedrift monitor --repetitions 2
      - name: Decide on an incident
        if: env.ACTION != 'monitor' && env.ACTION != 'start'
        env:
          MY_API_KEY: ${{ secrets.MY_API_KEY }}
          DEDRIFT_WEBHOOK: ${{ secrets.DEDRIFT_WEBHOOK }}
          INCIDENT: ${{ inputs.incident }}
          REASON: ${{ inputs.reason }}
        run: |
          set -- --reason "$REASON" --by "$GITHUB_ACTOR" -- "$INCIDENT"
          case $ACTION in
            ack) dedrift incident ack "$@" ;;
            accept) dedrift incident accept "$@" ;;
            undo) dedrift incident undo "$@" ;;
          esac

      # Drift fails the cycle, and is just what must be kept.
      - id: backup
        name: Back the store up
        if: always() && steps.restore.outcome == 'success'
        run: dedrift backup store.db
      - name: Keep it for the next run
        if: always() && steps.backup.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: store.db
          key: dedrift-store-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the report on the run's page
        if: ${{ !cancelled() && steps.backup.outcome == 'success' }}
        run: dedrift report --inference anytime >> "$GITHUB_STEP_SUMMARY"
