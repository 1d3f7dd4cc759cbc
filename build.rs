//! Builds what the binary carries: the bridge module and, by default, the pinned runtime.

#[path = "build/bridge.rs"]
mod bridge;
#[cfg(feature = "embedded-runtime")]
#[path = "build/conda.rs"]
mod conda;
#[cfg(feature = "embedded-runtime")]
#[path = "build/runtime.rs"]
mod runtime;
#[path = "build/support.rs"]
mod support;

fn main() -> anyhow::Result<()> {
    let cache = support::build_cache()?;
    std::thread::scope(|scope| {
        let bridge = scope.spawn(|| bridge::embed(&cache));
        #[cfg(feature = "embedded-runtime")]
        runtime::embed(&cache)?;
        bridge.join().map_err(|_| anyhow::anyhow!("building the bridge panicked"))?
    })
}
