// For Intel's real driver. Each has the two arguments that the clients set.
kernel void blur(ulong rounds, ulong unused) {}
kernel void _Z5scalePfi(ulong rounds, ulong unused) {}
