# Publishes a release from a tag such as v1.2.3. CONTRIBUTING.md lists the repository's settings.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    # Named, so that it runs with pipefail.
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Name the image and the version
        id: names
        env:
          IMAGE: ${{ vars.IMAGE_REPOSITORY || format('ghcr.io/{0}', github.repository) }}
        run: |
          packaging/check-version "$GITHUB_REF_NAME"
          printf 'image=%s\nversion=%s\n' "${IMAGE,,}" "${GITHUB_REF_NAME#v}" >>"$GITHUB_OUTPUT"
      - name: Install the oldest Rust that the crate supports
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --component clippy,rustfmt
          rustup default "$rust"
      # e2e/tool installs Kubernetes, Helm and the linters with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint test

  build:
    needs: check
    strategy:
      matrix:
        # Each is built on its own kind of machine, so that it can be run before it is pushed.
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.image }}
      VERSION: ${{ needs.check.outputs.version }}
      TAGGED: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: azure/setup-helm@v4
      - name: Build the image, and run it
        run: |
          docker build --tag "$TAGGED" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" \
            --label org.opencontainers.image.licenses=Apache-2.0 .
          test "$(docker run --rm "$TAGGED" --version | cut -d' ' -f2)" = "$VERSION"
      - name: Pack the image's binary, the chart and the kustomize files
        run: |
          docker cp "$(docker create "$TAGGED"):/usr/bin/nodesmith" "$RUNNER_TEMP/nodesmith"
          packaging/dist dist "$RUNNER_TEMP/nodesmith"
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          packaging/registry-login
          docker push "$TAGGED"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: dist/nodesmith-*
          if-no-files-found: error

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.image }}
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: built
      - name: Gather the files, with checksums
        run: |
          mkdir dist
          cp built/dist-amd64/* built/dist-arm64/*-aarch64.tar* dist
          packaging/krew-manifest dist "$VERSION" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" \
            >"dist/nodesmith-$VERSION-krew.yaml"
          cd dist
          sha256sum nodesmith-* >SHA256SUMS
      - name: Push the image for both architectures, and the chart
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          packaging/registry-login
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          helm push "dist/nodesmith-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -er .digest)
          cat >notes.md <<NOTES
          - Image for amd64 and arm64: \`$IMAGE:$VERSION@$digest\`
          - Chart: \`oci://${IMAGE%/*}/charts/nodesmith\`, version \`$VERSION\`
          - To check the files below: \`sha256sum --check --ignore-missing SHA256SUMS\`
          NOTES
          flags=(--verify-tag --title "nodesmith $VERSION" --notes-file notes.md --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
