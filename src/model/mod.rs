pub mod cgroups;
pub mod sections;
