#pragma once

/// Compiles a function once for each width of vector; the loader picks the widest that the processor has.
/// Clang clones no template, and a clone in an unnamed namespace may fail to link the templates that it calls.
#ifdef __x86_64__
#define LIGHTBENCH_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define LIGHTBENCH_VECTORISED
#endif
