#!/usr/bin/env bash
# lint.sh DIR  runs the linters and type checkers, and Rust's unit tests, on a policy project that
# has been built. .ci/toolchains installs them.
set -euo pipefail
cd "${1:?usage: lint.sh DIR}"
language=$(sed -n 's/.*"language": *"\([a-z]*\)".*/\1/p' heddle-policy.json)

case $language in
  rust)
    cargo fmt --check
    # Projects share a name, so in a shared target folder cargo would take one for another.
    cargo clean --quiet --package policy
    cargo clippy --quiet --all-targets -- -D warnings
    cargo test --quiet
    ;;
  python)
    ruff check --no-cache
    ruff format --no-cache --check
    mypy --strict --cache-dir=/dev/null
    ;;
  typescript)
    tsc --strict
    biome check --error-on-warnings
    ;;
  go)
    GOWORK=off GOOS=wasip1 GOARCH=wasm go vet ./...
    difference=$(gofmt -d ./*.go generated/memory generated/wit) || true
    [[ -z $difference ]] || { echo "$difference" && exit 1; }
    ;;
  c)
    objects=$(mktemp -d)
    trap 'rm -r "$objects"' EXIT
    for source in ./*.c generated/{config,support}.c; do
      python3 -m ziglang cc -target wasm32-wasi -std=c17 -Wall -Wextra -Werror -Igenerated \
        -c "$source" -o "$objects/lint.o"
    done
    ;;
  *)
    echo "$1/heddle-policy.json: unknown language \`$language\`" >&2
    exit 2
    ;;
esac
