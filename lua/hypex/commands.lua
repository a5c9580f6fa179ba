--- What each ex command does with its arguments.
local actions = require("hypex.actions")
local chat = require("hypex.chat")
local context = require("hypex.editor.context")
local host = require("hypex.host")
local notify = require("hypex.ui.notify")

---@type table<string, fun(command: vim.api.keyset.create_user_command.command_args)>
local M = {
  HypexArtifacts = actions.artifacts,
  HypexAuto = actions.auto,
  HypexBuild = actions.build,
  HypexLog = actions.log,
  HypexNew = actions.new_session,
  HypexPrompt = actions.prompt,
  HypexRedoCheckpoint = actions.redo,
  HypexRewind = actions.rewind,
  HypexSettings = actions.settings,
  HypexSkills = actions.skills,
  HypexStop = actions.stop,
  HypexTimeline = actions.timeline,
  HypexUndoCheckpoint = actions.undo,
}

function M.Hypex(command)
  if command.range > 0 and not context.select(command.line1, command.line2) then
    return
  end
  if command.args ~= "" then
    chat.send(command.args)
  elseif command.range > 0 then
    chat.open({ focus = true })
  else
    actions.toggle()
  end
end

function M.HypexAccount(command)
  local word = vim.trim(command.args):lower()
  if word == "" then
    actions.account()
  elseif word == "signout" then
    host.command({ type = "account", action = "sign_out" })
  elseif word == "signin" then
    require("hypex.ui.account").sign_in()
  else
    notify.error("Write :HypexAccount alone, or with signin or signout.")
  end
end

function M.HypexEdit(command)
  require("hypex.editor.inline").rewrite(command.line1, command.line2, command.args)
end

function M.HypexMcp(command)
  if command.args == "" then
    actions.mcp()
  else
    host.request({ request = "mcp", what = { action = "choose", name = vim.trim(command.args) } })
  end
end

function M.HypexExport(command)
  require("hypex.sessions.transfer").export(command.fargs[1] or "", command.bang)
end

function M.HypexImport(command)
  if command.args == "" then
    actions.import()
  else
    require("hypex.sessions.transfer").import(command.fargs[1])
  end
end

function M.HypexSessions(command)
  local verb, title = command.args:match("^(%S*)%s*(.*)$")
  local sessions, current = require("hypex.sessions"), require("hypex.state").status.session
  verb = verb:lower()
  if verb == "" or verb == "archived" then
    require("hypex.sessions.picker").open(verb == "archived")
  elseif verb ~= "rename" and verb ~= "fork" and verb ~= "delete" then
    notify.error("Write :HypexSessions alone, or with archived, rename [title], fork or delete.")
  elseif not current.id then
    notify.error("No session is open yet. Open one with :Hypex or :HypexSessions.")
  elseif verb == "rename" and title ~= "" then
    sessions.set_title({ id = current.id }, title)
  else
    sessions[verb](current)
  end
end

function M.HypexMode(command)
  local mode = vim.trim(command.args):lower()
  if mode == "" then
    actions.cycle_mode()
  elseif mode == "approve" or mode == "auto" or mode == "plan" then
    actions.set_mode(mode)
  else
    notify.error(("There is no mode %q. Use approve, auto or plan."):format(mode))
  end
end

function M.HypexModel(command)
  actions.model(command.args)
end

function M.HypexPin(command)
  if command.bang then
    actions.pins()
  elseif command.range > 0 then
    local whole = context.whole_buffer()
    if whole and whole.path then
      host.request({
        request = "pin_range",
        path = whole.path,
        first_line = command.line1,
        last_line = command.line2,
        file = whole.text,
      })
    else
      notify.error("A range can be pinned only in a file of up to 1 MB.")
    end
  elseif command.args ~= "" then
    host.request({ request = "pin", text = command.args, directory = vim.fn.getcwd() })
  else
    actions.pin()
  end
end

function M.HypexProfile(command)
  if command.args == "" then
    actions.profile()
  else
    host.request({ request = "set_profile", name = command.args })
  end
end

function M.HypexSteering(command)
  local verb, name = command.args:match("^(%S*)%s*(.*)$")
  local function create(chosen)
    if chosen and chosen ~= "" then
      host.request({
        request = "new_rule",
        name = chosen,
        like = vim.tbl_get(context.active_editor() or {}, "excerpt", "path"),
      })
    end
  end
  if verb == "new" and name == "" then
    vim.ui.input({ prompt = "Name of the rule: " }, create)
  elseif verb == "new" then
    create(name)
  elseif verb == "open" or verb == "" then
    host.request({ request = "open_steering" })
  else
    notify.error("Write :HypexSteering new [name], or :HypexSteering open.")
  end
end

function M.HypexReview(command)
  local extent = vim.trim(command.args):lower()
  if extent == "" or extent == "turn" or extent == "session" then
    actions.review(extent == "session")
  else
    notify.error(("There is no %q to review. Use turn or session."):format(extent))
  end
end

function M.HypexPlan(command)
  if command.args == "" then
    actions.plan()
  else
    chat.send("/plan " .. command.args)
  end
end

return M
