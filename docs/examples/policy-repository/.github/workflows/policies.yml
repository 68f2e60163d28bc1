name: policies

on: pull_request

permissions:
  contents: read

jobs:
  review:
    # The runner needs policyc, and must be able to run jobs: see `policyrun doctor`.
    runs-on: self-hosted
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # The ceilings and the key come from the base revision, which a pull request cannot change.
      - name: Stay within the ceilings, and grant nothing that is not accepted
        run: >-
          policyc check . --format github --base "$BASE" --accepted-by "$BASE:security.pub"
          --within "$BASE:ceilings/company.policy" --within "$BASE:ceilings/analytics.policy"
      - name: Run the tests
        run: >-
          policyc test . --format github
          --within "$BASE:ceilings/company.policy" --within "$BASE:ceilings/analytics.policy"
