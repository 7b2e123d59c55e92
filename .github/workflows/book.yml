# Tests the package and the book, and publishes the book from the default branch.
# Once, in the repository's settings, set the source of Pages to "GitHub Actions".
name: Book

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: book-${{ github.ref }}

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test
      # The source and Colab buttons take their address from GITHUB_REPOSITORY.
      - run: make book
      - name: Test the pages, JupyterLab and the installed package
        run: >-
          make test-integration --assume-old=book
          INTEGRATION="tests/integration/book tests/integration/test_packaging.py"
        env:
          CPC_CHROMIUM: /usr/bin/google-chrome
      # This adds the kit's download to the site. The problem sheets stay behind in _build/handouts.
      - run: make handouts --assume-old=book
      - run: .venv/bin/python -m book.tools.colab _build/colab
      - uses: actions/upload-artifact@v7
        with:
          name: colab
          path: _build/colab
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  publish:
    if: github.event_name != 'pull_request' && github.ref_name == github.event.repository.default_branch
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v8
        with:
          name: colab
          path: ${{ runner.temp }}/colab
      # Colab opens notebooks from a repository, not from a web site.
      - name: Replace the branch that the Colab buttons open
        run: |
          git switch --orphan colab
          cp "$RUNNER_TEMP"/colab/*.ipynb .
          git add -- *.ipynb
          git -c user.name="$GITHUB_ACTOR" -c user.email= commit --message "Copy $GITHUB_SHA for Colab"
          git push --force origin colab
      - id: pages
        uses: actions/deploy-pages@v5
