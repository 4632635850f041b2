//! Drives the scheduler for the pods of a Kubernetes cluster.
