//! Writes new policy projects, and drives each language's toolchain to a component.
