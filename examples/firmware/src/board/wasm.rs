//! WebAssembly under `runners/wasm.mjs`.

mod imported {
    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        pub(super) safe fn write(start: *const u8, length: usize);
        pub(super) safe fn exit(status: i32) -> !;
    }
}

#[unsafe(no_mangle)]
extern "C" fn start() -> ! {
    crate::run()
}

pub(crate) fn write(text: &str) {
    imported::write(text.as_ptr(), text.len());
}

pub(crate) fn exit(passed: bool) -> ! {
    imported::exit(i32::from(!passed))
}
