if vim.g.loaded_hypex then
  return
end
vim.g.loaded_hypex = true

---@param name string
---@param description string
---@param options? vim.api.keyset.user_command
local function command(name, description, options)
  options = options or { bar = true }
  options.desc = description
  vim.api.nvim_create_user_command(name, function(arguments)
    require("hypex.commands")[name](arguments)
  end, options)
end

---@param choices string[]
---@param ends_at_bar? false for a command that takes free text
---@return vim.api.keyset.user_command
local function one_of(choices, ends_at_bar)
  local function complete(typed)
    return vim.tbl_filter(function(choice)
      return vim.startswith(choice, typed)
    end, choices)
  end
  return { nargs = "?", bar = ends_at_bar ~= false, complete = complete }
end

command("Hypex", "Toggle the chat, or send a message", { nargs = "*", range = true })
command("HypexAccount", "Sign in to a hub, or open the account", one_of({ "signin", "signout" }))
command("HypexArtifacts", "List the artifacts")
command("HypexAuto", "Toggle Auto mode")
command("HypexBuild", "Build the host")
command("HypexEdit", "Rewrite the lines in place", { nargs = "+", range = true })
command("HypexExport", "Write the session as Markdown", { nargs = "?", bang = true, complete = "file" })
command("HypexImport", "Import an export or a Claude Code transcript", { nargs = "?", complete = "file" })
command("HypexLog", "Open the log")
command("HypexMcp", "Show the MCP servers, or restart one", { nargs = "?", bar = true })
command("HypexMode", "Cycle or set the run mode", one_of({ "approve", "auto", "plan" }))
command("HypexModel", "Choose the provider, the model or its reasoning effort", { nargs = "*", bar = true })
command("HypexNew", "Start a new session")
command("HypexPin", "Pin a file, a range or a note; with !, list the pins", { nargs = "*", range = true, bang = true })
command("HypexPlan", "Toggle Plan mode, or ask for a plan", { nargs = "*" })
command("HypexProfile", "Choose a profile", { nargs = "?", bar = true })
command("HypexPrompt", "Show what the model gets, and why")
command("HypexRedoCheckpoint", "Redo what was last undone")
command("HypexReview", "Review the agent's changes", one_of({ "turn", "session" }))
command("HypexRewind", "Take back the last exchange")
command("HypexSessions", "List the sessions", one_of({ "archived", "rename", "fork", "delete" }, false))
command("HypexSettings", "Show the settings and grants")
command("HypexSkills", "List the skills")
command("HypexSteering", "Make a steering rule, or open their folder", one_of({ "new", "open" }))
command("HypexStop", "Stop the turn")
command("HypexTimeline", "List the checkpoints")
command("HypexUndoCheckpoint", "Undo the agent's last batch of changes")

local ACTIONS = "toggle stop new-session cycle-mode plan auto maximise settings log build card allow deny always "
  .. "undo redo rewind timeline review prompt model profile skills pin pins sessions export import "
  .. "artifacts account mcp"
for action in ACTIONS:gmatch("%S+") do
  local run = "<Cmd>lua require('hypex.actions')." .. action:gsub("-", "_") .. "()<CR>"
  vim.api.nvim_set_keymap("n", "<Plug>(hypex-" .. action .. ")", run, { noremap = true })
end
vim.api.nvim_set_keymap("x", "<Plug>(hypex-toggle)", ":Hypex<CR>", { noremap = true, silent = true })

-- hypex.keys moves or removes these maps as the options say.
for key, action in pairs({ ["<C-M-n>"] = "new-session", ["<C-M-z>"] = "undo", ["<C-M-r>"] = "rewind" }) do
  if vim.fn.maparg(key, "n") == "" and not vim.g.hypex_keys_applied then
    vim.api.nvim_set_keymap("n", key, "<Plug>(hypex-" .. action .. ")", { desc = "Hypex: " .. action })
  end
end
