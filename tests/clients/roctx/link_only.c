/* The names that a roctx library exports, for clients to link against. */
#define NAME(function) \
    void function(void) { __builtin_trap(); }

NAME(roctxMarkA) NAME(roctxRangePushA) NAME(roctxRangePop) NAME(roctxRangeStartA) NAME(roctxRangeStop)
NAME(roctx_version_major) NAME(roctx_version_minor) NAME(roctxRegisterTracerCallback)
NAME(roctxGetThreadId) NAME(roctxProfilerPause) NAME(roctxProfilerResume) NAME(roctxNameOsThread)
NAME(roctxNameHsaAgent) NAME(roctxNameHipDevice) NAME(roctxNameHipStream)
