#!/usr/bin/env bash
# build.sh          rebuilds the built-in policies into policies/prebuilt
# build.sh --check  fails if their sources or the components have changed since the last build
set -euo pipefail
cd "$(dirname "$0")"
root=$(cd .. && pwd)
target=wasm32-unknown-unknown

hashes() {
  {
    find ../wit ../units/src arena sdk weights builtin componentize -type f \
      \( -name '*.wit' -o -name '*.rs' -o -name Cargo.toml \) ! -name tests.rs ! -path '../wit/src/*'
    printf '%s\n' Cargo.toml Cargo.lock build.sh prebuilt/*.wasm
  } | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -d' ' -f1
}

if [[ ${1-} == --check ]]; then
  [[ $(hashes) == "$(cat prebuilt/sources.sha256)" ]] && exit
  echo "policies/prebuilt is stale: run policies/build.sh and commit the result" >&2
  exit 1
fi

# The components must not depend on where they were built.
flags=("--remap-path-prefix=$root=/heddle" "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo")
if [[ ! -d $(rustc --print target-libdir --target $target) ]]; then
  flags+=("--sysroot=$(./wasm-sysroot.sh)")
fi

for source in builtin/*/; do
  module=$(CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
    cargo build --manifest-path "$source/Cargo.toml" --release --target $target --target-dir target \
    --message-format json-render-diagnostics | grep -o '[^"]*\.wasm' | tail -n 1)
  cargo run --quiet --package componentize -- "$module" "prebuilt/$(basename "$source").wasm"
done
hashes > prebuilt/sources.sha256
