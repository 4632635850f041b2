# A tag such as v0.2.0 makes a draft release with the binaries, the YARN plug-in and the chart, and pushes the image
# and the chart to a registry. It needs the variables REGISTRY (as HOST/NAMESPACE) and REGISTRY_USER, and the secret
# REGISTRY_PASSWORD.
#
# actionlint passes this workflow, but it has not been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.tag.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - id: tag
        name: Check that the crates, the chart and the changelog have the tag's version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/heddle/Chart.yaml
          grep -Fx "appVersion: $version" charts/heddle/Chart.yaml
          grep -Fx "## $version" CHANGELOG.md
          test -n "$REGISTRY"
          echo "version=$version" >> "$GITHUB_OUTPUT"
      - run: policies/build.sh --check
      - run: rustup update stable --no-self-update
      - run: cargo test --workspace --locked

  binaries:
    needs: check
    strategy:
      matrix:
        # The older Ubuntu has the older glibc, so that its binaries run on more machines.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - run: cargo build --release --locked
      - run: target/release/heddle simulate examples/lending.yaml
      - run: .ci/notices third-party
      - run: tar -czf "heddle-$VERSION-linux-$(uname -m).tar.gz" LICENSE third-party ./*.md docs examples -C target/release heddle
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: heddle-*.tar.gz

  plug-in:
    needs: check
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - run: mvn --batch-mode --file host/yarn/plugin package
      - uses: actions/upload-artifact@v4
        with:
          name: plug-in
          path: host/yarn/plugin/target/heddle-yarn.jar

  images:
    needs: check
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      TAG: ${{ needs.check.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
      - run: docker build --file examples/kubernetes/Dockerfile --tag "$REGISTRY/heddle:$TAG" .
      - run: docker run --rm "$REGISTRY/heddle:$TAG" --version
      - name: Push the image
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$PASSWORD"
          docker push "$REGISTRY/heddle:$TAG"

  publish:
    needs: [check, binaries, plug-in, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Log in to the registry
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$PASSWORD"
      - name: Give both architectures' images one tag
        run: docker buildx imagetools create --tag "$REGISTRY/heddle:$VERSION" "$REGISTRY/heddle:$VERSION"-{amd64,arm64}
      - name: Push the chart, with that image as its default
        run: |
          sed -i "s|^  repository: heddle$|  repository: $REGISTRY/heddle|" charts/heddle/values.yaml
          helm package charts/heddle --destination dist
          helm push "dist/heddle-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum -- * > ../SHA256SUMS)
          awk -v heading="## $VERSION" '/^## / { inside = $0 == heading; next } inside' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md dist/* SHA256SUMS
