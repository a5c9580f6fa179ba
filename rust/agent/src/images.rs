//! Picture files, as models take them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hypex_provider::Image;
use hypex_workspace::WorkspacePath;

use crate::files;

/// The strictest vendor takes 5 MB once it is encoded.
const MAX_BYTES: usize = 3_750_000;
const EXTENSIONS: &[&str] = &["gif", "jpeg", "jpg", "png", "webp"];

/// `None` for a file that is not named like a picture.
pub async fn read(file: &WorkspacePath) -> Option<Result<Image, String>> {
    let extension = file.real.extension()?;
    EXTENSIONS.iter().find(|known| extension.eq_ignore_ascii_case(known))?;
    let name = &file.shown;
    Some(match files::read_disk(&file.real).await {
        Err(error) => Err(format!("Cannot read {name}: {error}.")),
        Ok(None) => Err(format!("{name} does not exist.")),
        Ok(Some(bytes)) => encode(name, &bytes),
    })
}

pub fn encode(name: &str, bytes: &[u8]) -> Result<Image, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("{name} is over 3.75 MB. Scale it down."));
    }
    // Vendors refuse a type that the bytes belie, and files are often misnamed.
    let kind = media_type(bytes).ok_or_else(|| format!("{name} is no PNG, JPEG, GIF or WebP image."))?;
    Ok(Image { media_type: format!("image/{kind}"), base64: BASE64_STANDARD.encode(bytes) })
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}
