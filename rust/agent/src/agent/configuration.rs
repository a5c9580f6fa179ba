//! Loads the settings, checks them and reports on them, and sets the run mode.

use std::fs::OpenOptions;
use std::sync::Arc;

use hypex_workspace::Workspace;
use serde_json::Value;

use super::{Agent, FrontEnd};
use crate::guidance::Library;
use crate::model::Models;
use crate::settings::Settings;
use crate::user_folders::open_private;
use crate::{Event, RunMode, SettingsReport};

/// What lasts until the settings change. A turn keeps the one it began with.
pub struct Setup {
    pub settings: Settings,
    pub workspace: Workspace,
    pub library: Library,
    pub models: Models,
}

impl Agent {
    pub(super) fn configure(&mut self) {
        self.load_settings();
        self.check_settings();
        self.publish_choices();
    }

    pub(super) fn load_settings(&mut self) {
        self.setup =
            Settings::load(&self.services.folders.settings_file(), self.options.clone()).and_then(|mut settings| {
                if let FrontEnd::Terminal { model: Some(model), .. } = &self.services.front_end {
                    settings.name_model(model, &self.services.folders)?;
                }
                let workspace = self.workspace.with_extra_roots(&settings.extra_roots);
                let workspace = workspace.map_err(|error| format!("Option extra_roots: {error}"))?;
                let library = Library::new(workspace.clone(), std::env::home_dir());
                Ok(Arc::new(Setup { settings, workspace, library, models: Models::default() }))
            });
        let Ok(Setup { settings, workspace, .. }) = self.setup.as_deref() else { return };
        self.services.studio.configure(workspace.clone(), settings.artifacts.clone());
        self.services.checkpoints.store.set_limits(settings.checkpoints.into());
        if self.configured_mode.replace(settings.run_mode) != Some(settings.run_mode) {
            self.session().controls.set_mode(settings.run_mode);
        }
    }

    pub(super) fn check_settings(&self) {
        let outlet = &self.services.outlet;
        let setup = match &self.setup {
            Ok(setup) => setup,
            Err(problem) => return outlet.problem(format!("{problem} Correct it in setup() or :HypexSettings.")),
        };
        self.services.mcp.update(setup, &self.services.grants);
        let catalog = setup.library.catalog();
        self.services.report_faults(&catalog, &setup.workspace);
        // Also readies the keywords and triggers for the first message.
        catalog.choose_skills("", &[]);
        if let Err(problem) = catalog.choose_profile(&setup.settings.profile, "") {
            outlet.problem(format!("Option profile: {problem}"));
        }
    }

    pub(super) fn set_mode(&self, mode: RunMode, warned: bool) {
        let controls = &self.session().controls;
        let accepted = self.services.folders.data.join("auto-accepted");
        if mode == RunMode::Auto && warned {
            // Without the marker the warning merely comes again.
            let _ = open_private(&accepted, OpenOptions::new().append(true).create(true));
        } else if mode == RunMode::Auto && self.configured_mode != Some(mode) && !accepted.exists() {
            return controls.events.send(Event::AutoWarningNeeded);
        }
        controls.set_mode(mode);
    }

    pub(super) fn describe_settings(&self) {
        let grants = self.services.grants.list();
        self.services.outlet.send(Event::Settings(SettingsReport {
            file: self.services.folders.settings_file().display().to_string(),
            workspace: self.workspace.root().display().to_string(),
            effective: self.setup.as_ref().map_or(Value::Null, |setup| serde_json::json!(setup.settings)),
            problem: self.setup.as_ref().err().or(grants.as_ref().err()).cloned(),
            grants: grants.unwrap_or_default(),
        }));
    }
}
