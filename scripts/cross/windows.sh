# shellcheck shell=bash
# Sourced after env.sh: sets cargo up to build for Windows with no Microsoft SDK, and to run the result under Wine.
#
# The target is the one that Windows users have, x86_64-pc-windows-msvc. It is linked by LLD against MinGW's import
# libraries and start-up code, and runtime.c has what those lack. C code is compiled by MinGW's gcc.
# shellcheck disable=SC2034  # for those who source this
windows=x86_64-pc-windows-msvc
mingw=x86_64-w64-mingw32
rustlib=$RANGEMARK_TEST_CACHE/conda/rust-cross/lib/rustlib
here=${root:?}/scripts/cross
# The linker's path changes with these files, so that cargo links again.
linking=$RANGEMARK_TEST_CACHE/windows/$(cat "$here"/{link,runtime.c} | cksum | cut -d' ' -f1)
export WINEPREFIX=$RANGEMARK_TEST_CACHE/windows/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winemenubuilder.exe='
# Wine reads and writes file names in the locale's encoding.
export LC_ALL=C.UTF-8
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$linking/link
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUNNER=wine
export CC_x86_64_pc_windows_msvc=$mingw-gcc
AR_x86_64_pc_windows_msvc=$(echo "$rustlib"/*-linux-gnu/bin/llvm-ar)
export AR_x86_64_pc_windows_msvc

prepare_windows() {
    local lib=$linking/lib name
    mkdir -p "$lib"
    for name in advapi32 bcrypt cfgmgr32 dbghelp gcc gdi32 kernel32 mingw32 mingwex msimg32 msvcrt ntdll ole32 opengl32 \
        shell32 synchronization user32 userenv winspool ws2_32; do
        ln -sf "$($mingw-gcc -print-file-name="lib$name.a")" "$lib/$name.lib"
    done
    ln -sf "$($mingw-gcc -print-file-name=crt2.o)" "$($mingw-gcc -print-file-name=dllcrt2.o)" "$lib"
    ln -sf msvcrt.lib "$lib/legacy_stdio_definitions.lib"
    printf 'LIBRARY msvcrt.dll\nEXPORTS\n__CxxFrameHandler3\n_CxxThrowException\n' >"$lib/unwind.def"
    $mingw-dlltool --input-def "$lib/unwind.def" --output-lib "$lib/unwind.lib"
    $mingw-gcc -O2 -Wall -c "$here/runtime.c" -o "$lib/runtime.o"
    ln -sf "$rustlib"/*-linux-gnu/bin/rust-lld "$linking"
    cp "$here/link" "$linking"

    [[ -d $WINEPREFIX/drive_c/windows/system32 ]] || wineboot --init 2>/dev/null
    $mingw-gcc -O2 -Wall -shared "$here/bcryptprimitives.c" -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
}
