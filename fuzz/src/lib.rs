//! What several fuzz targets share.

pub mod confined;
pub mod constraints;
pub mod imports;
