#!/usr/bin/env bash
# lint.sh DIR  runs the linters and type checkers on a policy project that has been built, and on
# Heddle's library in it. .ci/toolchains installs them.
set -euo pipefail
shopt -s nullglob
cd "${1:?usage: lint.sh DIR}"
manifest() { sed -n "s/.*\"$1\": *\"\([a-z+]*\)\".*/\1/p" heddle-policy.json; }
language=$(manifest language)
world=$(manifest kind)-policy
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

case $language in
  rust)
    cargo fmt --check
    # Projects share a name, so in a shared target folder cargo would take one for another.
    cargo clean --quiet --package policy
    cargo clippy --quiet --all-targets -- -D warnings
    ;;
  python)
    library=(generated/heddle/*.py generated/heddle_{convert,exports,tracing}.py)
    ruff check --no-cache
    ruff format --no-cache --check
    # The library runs only inside the component, which holds a newer Python.
    ruff check --no-cache --target-version py313 "${library[@]}"
    ruff format --no-cache --target-version py313 --check "${library[@]}"
    componentize-py --quiet --wit-path wit/0.2 --world "$world" bindings "$scratch/types"
    MYPYPATH=$scratch/types mypy --strict --cache-dir=/dev/null --python-version 3.14 ./*.py "${library[@]}"
    ;;
  typescript)
    tsc --noEmit
    biome check --error-on-warnings
    # Only the library meets the bindings, so only it needs their types.
    jco guest-types wit/0.2 --quiet --world-name "$world" --out-dir "$scratch/types"
    cp -R ./*.ts generated biome.json "$scratch"
    cd "$scratch"
    rm -rf generated/native
    sed -i.old 's/"!generated"/"**\/*.mjs", "!types", "!generated\/description.ts"/' biome.json
    biome check --error-on-warnings generated
    tsc --noEmit --strict --allowImportingTsExtensions --lib es2023 --target es2023 --module preserve \
      --allowJs --checkJs generated/*.ts generated/marks.mjs types/*.d.ts
    ;;
  go)
    GOWORK=off GOOS=wasip1 GOARCH=wasm go vet ./... heddle heddle/coverage heddle/exports
    difference=$(gofmt -d ./*.go generated/*.go generated/{coverage,exports,memory,wit}) || true
    [[ -z $difference ]] || { echo "$difference" && exit 1; }
    ;;
  c)
    for source in ./*.c tests/*.c generated/*.c generated/component/{convert,exports}.c; do
      python3 -m ziglang cc -target wasm32-wasi -std=c17 -Wall -Wextra -Werror -Igenerated \
        -c "$source" -o "$scratch/lint.o"
    done
    ;;
  # These have an example each, and no template.
  c++)
    clang-format --dry-run --Werror ./*.cpp
    clang-tidy --quiet ./*.cpp -- -std=c++23 -Wall -Wextra -Igenerated
    ;;
  javascript)
    npm run --silent check
    ;;
  zig)
    # The build has checked the types.
    zig fmt --check --ast-check ./*.zig
    ;;
  *)
    echo "$1/heddle-policy.json: unknown language \`$language\`" >&2
    exit 2
    ;;
esac
