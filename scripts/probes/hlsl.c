// Compiles a compute shader with one of Microsoft's compilers, with the flags that wgpu passes,
// and prints the milliseconds of CPU time that it took. A Windows program.
//
// usage: hlsl.exe fxc|dxc SHADER.hlsl
#include <d3dcompiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

// The few methods of dxcapi.h that are needed, each after IUnknown's three.
typedef struct { const void *text; size_t size; UINT encoding; } DxcBuffer;
typedef struct {
    const struct {
        void *unknown[3];
        HRESULT (*GetStatus)(void *self, HRESULT *status);
        HRESULT (*GetResult)(void *self, ID3DBlob **code);
        HRESULT (*GetErrorBuffer)(void *self, ID3DBlob **errors);
    } *methods;
} DxcResult;
typedef struct {
    const struct {
        void *unknown[3];
        HRESULT (*Compile)(void *self, const DxcBuffer *source, LPCWSTR *arguments, UINT32 count, void *includes,
                           const GUID *interface_id, DxcResult **result);
    } *methods;
} DxcCompiler3;
typedef HRESULT (*DxcCreateInstance)(const GUID *class_id, const GUID *interface_id, DxcCompiler3 **compiler);

static const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void *load(const char *library, const char *name) {
    void *function = (void *)GetProcAddress(LoadLibraryA(library), name);
    REQUIRE(function);
    return function;
}

static HRESULT fxc(const char *text, size_t size, ID3DBlob **errors) {
    pD3DCompile compile = load("d3dcompiler_47.dll", "D3DCompile");
    ID3DBlob *code;
    return compile(text, size, NULL, NULL, NULL, "main", "cs_5_1", D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, errors);
}

static HRESULT dxc(const char *text, size_t size, ID3DBlob **errors) {
    DxcCreateInstance create = load("dxcompiler.dll", "DxcCreateInstance");
    DxcCompiler3 *compiler;
    REQUIRE(SUCCEEDED(create(&COMPILER_CLASS, &COMPILER_3, &compiler)));
    LPCWSTR arguments[] = {L"-E", L"main", L"-T", L"cs_6_0", L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    DxcBuffer source = {text, size, CP_UTF8};
    DxcResult *result;
    REQUIRE(SUCCEEDED(compiler->methods->Compile(compiler, &source, arguments, ARRAYSIZE(arguments), NULL, &RESULT, &result)));
    HRESULT status;
    REQUIRE(SUCCEEDED(result->methods->GetStatus(result, &status)));
    result->methods->GetErrorBuffer(result, errors);
    return status;
}

int main(int argc, char **argv) {
    static char text[1 << 22];
    REQUIRE(argc == 3);
    FILE *file = fopen(argv[2], "rb");
    REQUIRE(file);
    size_t size = fread(text, 1, sizeof text, file);
    REQUIRE(feof(file));

    ID3DBlob *errors = NULL;
    if (FAILED((strcmp(argv[1], "fxc") == 0 ? fxc : dxc)(text, size, &errors))) {
        if (errors)
            fwrite(errors->lpVtbl->GetBufferPointer(errors), 1, errors->lpVtbl->GetBufferSize(errors), stderr);
        return 1;
    }
    union { FILETIME time; ULONGLONG ticks; } created, exited, kernel, user;
    REQUIRE(GetProcessTimes(GetCurrentProcess(), &created.time, &exited.time, &kernel.time, &user.time));
    printf("%llu", (kernel.ticks + user.ticks) / 10000);
}
