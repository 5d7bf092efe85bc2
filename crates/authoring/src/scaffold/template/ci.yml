name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch clinch
        uses: actions/checkout@v4
        with:
          # Set this variable of the repository to the owner/name under which you get clinch.
          repository: ${{ vars.CLINCH_REPOSITORY }}
          path: .clinch
          persist-credentials: false
      - name: Validate
        uses: ./.clinch
      - name: Test
        run: clinch plugin test
