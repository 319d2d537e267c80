/* The part of ONNX Runtime's C API that the engine uses. The library hands out one table of functions, which each
   release lengthens and none reorders, so a function is known by its index and by the release that brought it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtEnv OrtEnv;
typedef struct OrtEpAssignedNode OrtEpAssignedNode;
typedef struct OrtEpAssignedSubgraph OrtEpAssignedSubgraph;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtIoBinding OrtIoBinding;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus; /* NULL is success */
typedef struct OrtTensorTypeAndShapeInfo OrtShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

enum { ORT_NO_OPTIMIZATION = 0 };

typedef const char *const *OrtNames;
typedef void (*OrtLogger)(void *unused, int severity, const char *category, const char *id, const char *place,
                          const char *message);

/* X(index, since release 1.N, result, name, parameters...) */
#define ORT_FUNCTIONS(X) \
    X(2, 1, const char *, GetErrorMessage, const OrtStatus *) \
    X(4, 1, OrtStatus *, CreateEnvWithCustomLogger, OrtLogger, void *, int severity, const char *id, OrtEnv **) \
    X(7, 1, OrtStatus *, CreateSession, const OrtEnv *, const char *path, const OrtSessionOptions *, OrtSession **) \
    X(8, 1, OrtStatus *, CreateSessionFromArray, const OrtEnv *, const void *, size_t, const OrtSessionOptions *, \
      OrtSession **) \
    X(9, 1, OrtStatus *, Run, OrtSession *, const void *run_options, OrtNames, const OrtValue *const *, size_t, \
      OrtNames, size_t, OrtValue **) \
    X(10, 1, OrtStatus *, CreateSessionOptions, OrtSessionOptions **) \
    X(11, 1, OrtStatus *, SetOptimizedModelFilePath, OrtSessionOptions *, const char *) \
    X(14, 1, OrtStatus *, EnableProfiling, OrtSessionOptions *, const char *prefix) \
    X(23, 1, OrtStatus *, SetSessionGraphOptimizationLevel, OrtSessionOptions *, int) \
    X(24, 1, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int) \
    X(30, 1, OrtStatus *, SessionGetInputCount, const OrtSession *, size_t *) \
    X(31, 1, OrtStatus *, SessionGetOutputCount, const OrtSession *, size_t *) \
    X(33, 1, OrtStatus *, SessionGetInputTypeInfo, const OrtSession *, size_t, OrtTypeInfo **) \
    X(36, 1, OrtStatus *, SessionGetInputName, const OrtSession *, size_t, OrtAllocator *, char **) \
    X(37, 1, OrtStatus *, SessionGetOutputName, const OrtSession *, size_t, OrtAllocator *, char **) \
    X(49, 1, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *, size_t bytes, \
      const int64_t *dims, size_t rank, int type, OrtValue **) \
    X(50, 1, OrtStatus *, IsTensor, const OrtValue *, int *) \
    X(51, 1, OrtStatus *, GetTensorMutableData, OrtValue *, void **) \
    X(55, 1, OrtStatus *, CastTypeInfoToTensorInfo, const OrtTypeInfo *, const OrtShapeInfo **) \
    X(60, 1, OrtStatus *, GetTensorElementType, const OrtShapeInfo *, int *) \
    X(61, 1, OrtStatus *, GetDimensionsCount, const OrtShapeInfo *, size_t *) \
    X(62, 1, OrtStatus *, GetDimensions, const OrtShapeInfo *, int64_t *, size_t) \
    X(63, 1, OrtStatus *, GetSymbolicDimensions, const OrtShapeInfo *, const char **, size_t) \
    X(65, 1, OrtStatus *, GetTensorTypeAndShape, const OrtValue *, OrtShapeInfo **) \
    X(69, 1, OrtStatus *, CreateCpuMemoryInfo, int allocator_type, int memory_type, OrtMemoryInfo **) \
    X(76, 1, OrtStatus *, AllocatorFree, OrtAllocator *, void *) \
    X(78, 1, OrtStatus *, GetAllocatorWithDefaultOptions, OrtAllocator **) \
    X(95, 1, void, ReleaseSession, OrtSession *) \
    X(96, 1, void, ReleaseValue, OrtValue *) \
    X(99, 1, void, ReleaseTensorTypeAndShapeInfo, OrtShapeInfo *) \
    X(110, 2, OrtStatus *, SessionEndProfiling, OrtSession *, OrtAllocator *, char **path) \
    X(124, 3, OrtStatus *, AddFreeDimensionOverrideByName, OrtSessionOptions *, const char *, int64_t) \
    X(125, 4, OrtStatus *, GetAvailableProviders, char ***, int *) \
    X(130, 5, OrtStatus *, AddSessionConfigEntry, OrtSessionOptions *, const char *key, const char *value) \
    X(133, 5, OrtStatus *, RunWithBinding, OrtSession *, const void *run_options, const OrtIoBinding *) \
    X(134, 5, OrtStatus *, CreateIoBinding, OrtSession *, OrtIoBinding **) \
    X(136, 5, OrtStatus *, BindInput, OrtIoBinding *, const char *, const OrtValue *) \
    X(137, 5, OrtStatus *, BindOutput, OrtIoBinding *, const char *, const OrtValue *) \
    X(138, 5, OrtStatus *, BindOutputToDevice, OrtIoBinding *, const char *, const OrtMemoryInfo *) \
    X(140, 5, OrtStatus *, GetBoundOutputValues, const OrtIoBinding *, OrtAllocator *, OrtValue ***, size_t *) \
    X(216, 12, OrtStatus *, SessionOptionsAppendExecutionProvider, OrtSessionOptions *, const char *, OrtNames keys, \
      OrtNames values, size_t) \
    X(301, 22, OrtStatus *, RegisterExecutionProviderLibrary, OrtEnv *, const char *name, const char *path) \
    X(303, 22, OrtStatus *, GetEpDevices, const OrtEnv *, const OrtEpDevice *const **, size_t *) \
    X(304, 22, OrtStatus *, SessionOptionsAppendExecutionProvider_V2, OrtSessionOptions *, OrtEnv *, \
      const OrtEpDevice *const *, size_t, OrtNames keys, OrtNames values, size_t) \
    X(307, 22, int, HardwareDevice_Type, const OrtHardwareDevice *) \
    X(312, 22, const char *, EpDevice_EpName, const OrtEpDevice *) \
    X(316, 22, const OrtHardwareDevice *, EpDevice_Device, const OrtEpDevice *) \
    X(381, 23, OrtStatus *, SessionGetMemoryInfoForOutputs, const OrtSession *, const OrtMemoryInfo **, size_t) \
    X(407, 24, OrtStatus *, Session_GetEpGraphAssignmentInfo, const OrtSession *, \
      const OrtEpAssignedSubgraph *const **, size_t *) \
    X(408, 24, OrtStatus *, EpAssignedSubgraph_GetEpName, const OrtEpAssignedSubgraph *, const char **) \
    X(409, 24, OrtStatus *, EpAssignedSubgraph_GetNodes, const OrtEpAssignedSubgraph *, \
      const OrtEpAssignedNode *const **, size_t *) \
    X(412, 24, OrtStatus *, EpAssignedNode_GetOperatorType, const OrtEpAssignedNode *, const char **)

#define ORT_MEMBER(index, since, result, name, ...) result (*name)(__VA_ARGS__);

/* A function that is newer than the library is NULL. */
extern struct OrtFunctions {
    ORT_FUNCTIONS(ORT_MEMBER)
} ort;
extern OrtEnv *ort_environment;

/* Fills `ort` and `ort_environment`. Returns the library's version. */
const char *open_ort(void);
/* Ends the program with the library's message, unless `status` is success. */
void require_ort(OrtStatus *status);
