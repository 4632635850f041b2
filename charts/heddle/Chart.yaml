apiVersion: v2
name: heddle
description: A cluster scheduler whose rules for lending and trust are sandboxed WebAssembly policies
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
