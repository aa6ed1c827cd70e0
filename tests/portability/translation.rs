//! naga validates each shader under only its declared features, and writes it in each language.

use tip5_gpu::wgpu::Features;
use tip5_gpu::{Error, Language, Options, Shader};

/// Translates every shader that does without these features, and is refused the others.
fn translations(language: Language, lacking: Features) -> Vec<Vec<u8>> {
    let mut written = Vec::new();
    for shader in Shader::all(&Options::new()).unwrap() {
        let name = format!("{} {}", shader.kernel(), shader.entry());
        match (
            shader.translate(language),
            shader.features().intersects(lacking),
        ) {
            (Ok(bytes), false) => written.push(bytes),
            (Err(Error::Unavailable(_)), true) => {}
            (Ok(_), true) => panic!("{name} is offered where it cannot run"),
            (Err(error), _) => panic!("{name}: {error}"),
        }
    }
    assert!(!written.is_empty());
    written
}

fn assert_all_contain(texts: Vec<Vec<u8>>, entry_point: &str) {
    for text in texts {
        assert!(String::from_utf8(text).unwrap().contains(entry_point));
    }
}

#[test]
fn every_shader_translates_to_spirv() {
    for binary in translations(Language::SpirV, Features::empty()) {
        assert!(binary.starts_with(&0x0723_0203_u32.to_le_bytes()));
    }
}

#[test]
fn shaders_without_f64_translate_to_msl() {
    assert_all_contain(
        translations(Language::Msl, Features::SHADER_F64),
        "kernel void main_(",
    );
}

#[test]
fn shaders_without_f64_translate_to_hlsl() {
    assert_all_contain(
        translations(Language::Hlsl, Features::SHADER_F64),
        "[numthreads(",
    );
}

#[test]
fn shaders_without_optional_features_translate_to_glsl() {
    let lacking = Features::SHADER_INT64 | Features::SHADER_F64;
    assert_all_contain(translations(Language::Glsl, lacking), "layout(local_size_x");
}
