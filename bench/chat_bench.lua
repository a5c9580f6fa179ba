local text, timing = require("text"), require("timing")
local command, median, until_drawn = timing.command, timing.median, timing.until_drawn

local LOAD = [[
  local started = vim.uv.hrtime()
  vim.opt.runtimepath:prepend(vim.env.HYPEX_ROOT)
  vim.cmd.runtime("plugin/hypex.lua")
  require("hypex").setup(vim.json.decode(vim.env.HYPEX_OPTIONS))
  return (vim.uv.hrtime() - started) / 1e6
]]

local function startup(world, count)
  world:write(text.project(count))
  local loaded = median(7, function()
    world:start({ init = "NONE" })
    local milliseconds = world:lua(LOAD)
    assert(world:eval("exists(':Hypex')") == 2 and not world:host_pid())
    world:quit()
    return milliseconds
  end)
  local answered = median(3, function(round)
    world:start(timing.SCREEN)
    world:reply({ text = "Answer" .. round })
    local milliseconds = until_drawn(world, command("Hypex hello"), "Answer" .. round)
    world:quit()
    return milliseconds
  end)
  return {
    { "plugin load, with setup()", loaded },
    { "first answer in a new Neovim", answered },
    { "chat opens in a new Neovim", timing.in_new_neovim(world, command("Hypex"), "Answer3") },
  }
end

local function open_chat_of(world, lines)
  timing.open(world)
  for _ = 1, lines / 500 do
    world:reply({ text = { text.markdown(500) .. "Last line" } })
    assert(world:turn(text.words(8)) == "done")
  end
  world:see("Last line")
end

local function reopen(world, lines)
  open_chat_of(world, lines)
  local shown = median(5, function()
    world:lua("require('hypex').close()")
    world:see_no("Last line")
    return until_drawn(world, command("Hypex"), "Last line")
  end)
  return { { "last screen", shown } }
end

local function until_requested(world, rounds, min_bytes)
  local arrived
  function world.respond()
    arrived = vim.uv.hrtime()
  end
  return median(rounds, function()
    local message = text.words(8)
    world:type(message)
    local started = timing.start(world)
    world:type("<CR>")
    assert(world:finish() == "done")
    local messages = world:messages()
    assert(vim.endswith(messages[#messages].content, message) and #world.requests[#world.requests].raw > min_bytes)
    return (arrived - started) / 1e6
  end)
end

local function send(world, lines)
  open_chat_of(world, lines)
  local requested = until_requested(world, 5, lines * 20)
  local answered = median(5, function()
    return timing.turn(world)
  end)
  return { { "until the model has the request", requested }, { "until its answer is drawn", answered } }
end

local function rules(world, count)
  timing.open(world, { files = { ["part1/a.py"] = "pass\n" }, edit = "part1/a.py" })
  local without = until_requested(world, 15, 0)
  for number = 1, count do
    local rule = ("---\nglob: part%d/**/*.py\n---\n%s"):format(number, text.words(40))
    world:write({ [(".hypex/steering/rule%d.md"):format(number)] = rule })
  end
  local with = until_requested(world, 15, 0)
  assert(world.requests[#world.requests].raw:find("rule1.md", 1, true))
  return { { "send without them", without }, { "send with them", with } }
end

local function idle(world, lines)
  open_chat_of(world, lines)
  timing.settle(world)
  local editor, host = world.editor.pid, assert(world:host_pid())
  local editor_before, host_before = timing.cpu_ms(world, editor), timing.cpu_ms(world, host)
  assert(editor_before > 0 and host_before > 0, "this system does not tell CPU times")
  vim.wait(2000)
  assert(world:host_pid() == host)
  return {
    { "Neovim's CPU in 2 s", timing.cpu_ms(world, editor) - editor_before },
    { "host's CPU in 2 s", timing.cpu_ms(world, host) - host_before },
    { "host's memory, MB", timing.host_mb(world) },
  }
end

return {
  { name = "Startup", unit = "files", sizes = { 500, 5000 }, measure = startup },
  { name = "Reopen the chat", unit = "lines", sizes = { 1000, 10000 }, measure = reopen },
  { name = "Send", unit = "lines of chat", sizes = { 1000, 10000 }, measure = send },
  { name = "Steering", unit = "rules", sizes = { 50, 500 }, measure = rules },
  { name = "Idle", unit = "lines of chat", sizes = { 1000, 10000 }, measure = idle },
}
