mod budget;
mod moves;
mod random;
mod restoring;
mod snapshots;
mod world;
