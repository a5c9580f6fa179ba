local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local function settings_file(world)
  return world.home .. "/.config/hypex/settings.json"
end

test("loading the plugin requires one module and starts nothing", function(world)
  world:start()
  local loaded =
    world:lua("return vim.tbl_filter(function(name) return name:find('^hypex') end, vim.tbl_keys(package.loaded))")
  equal({ loaded, world:host_pid() }, { { "hypex" } })
  local status = world:status()
  equal(
    { status.busy, status.run_mode, status.model, status.profile, world:host_pid() },
    { false, "approve", "scripted", "default" }
  )
end)

test("a new Neovim resumes the session, and :HypexNew starts another", function(world)
  world:open({ files = { a = "text" } })
  world:reply({ reasoning = "hm", text = "Reading.", calls = { { "read_file", { path = "a" } } } })
  world:turn("first question")
  world:see("Scripted title")
  local shown, sent, session = world:transcript(), world:messages(), world:status().session
  local host = world:host_pid()
  world.editor:kill()
  world:wait_until_gone(host)

  world:open()
  world:see("Done.")
  equal({ world:transcript(), world:status().session }, { shown, session })
  world:type("<Up>")
  equal(world:draft(), "first question")
  world:turn("")
  equal(vim.list_slice(world:messages(), 1, #sent), sent)
  equal(vim.fn.getfperm(world:stored("sessions/*.jsonl")[1]), "rw-------")

  world:type("<Esc><C-M-n>")
  world:see("New chat")
  equal(#world:events("HypexSessionChanged"), 2)
  world:quit()
  world:open()
  world:turn("fresh")
  equal({ #world:messages(), #world:stored("sessions/*.jsonl") }, { 2, 2 })
end)

test("a second Neovim gets a session of its own", function(world)
  world:open()
  world:turn("first")
  world:open({ columns = 240 })
  world:see("open in another Neovim")
  world:turn("second")
  equal({ #world:messages(), #world:stored("sessions/*.jsonl") }, { 2, 2 })
end)

test("a dead host is reported, and the next action restarts it with conversation and mode intact", function(world)
  world:open()
  world:turn("first")
  world:type("<Esc>:HypexPlan<CR>i")
  world:reply({ text = "Half a reply", hold = true })
  world:say("second")
  world:see("Half a reply")
  world:say("queued")
  world:wait("the partial reply in the log", function()
    return world:read(world:stored("sessions/*.jsonl")[1]):find("Half a reply")
  end)
  vim.uv.kill(world:host_pid(), "sigkill")
  equal(world:finish(), "error")
  world:see("The host ended")
  world:type("<CR>")
  equal({ world:finish(), world:status().run_mode }, { "done", "plan" })
  world:see("Interrupted")
  contains(world.requests[#world.requests].raw, "Half a reply")
  contains(world.requests[#world.requests].raw, "queued")
  equal(world:messages()[2].content, "first")
end)

test("a host that dies under a card leaves the call with one result", function(world)
  world:open()
  world:propose({ "run_command", { command = "touch marker" } })
  vim.uv.kill(world:host_pid(), "sigkill")
  world:finish()
  world:see_no("y allow")
  world:turn()
  equal({ world:messages()[4].role, world:messages()[5].role, world:read("marker") }, { "tool", "user" })
end)

test("a missing or mismatched host names the fix and loses no message", function(world)
  world:start({ options = { host_path = world.folder .. "/host" }, columns = 300 })
  world:command("Hypex keep me")
  world:see("there is no program at")
  equal({ world:finish(), world:draft() }, { "error", "keep me" })

  vim.uv.fs_symlink(world.HOST, world.folder .. "/host")
  world:lua("local binary = require('hypex.host.binary') debug.setupvalue(binary.mismatch, 1, '9.9.9')")
  world:command("3wincmd w")
  world:type("<CR>")
  world:see("needs version 9.9.9. Run :HypexBuild")
  equal({ world:finish(), world:draft(), #world.requests }, { "error", "keep me", 0 })
end)

test("a bad option is named, nothing is sent, and fixing the file takes effect", function(world)
  world:write({ [settings_file(world)] = '{ "run_mod": "plan" }' })
  world:open({ options = { layout = "sideways" }, columns = 300 })
  world:see("unknown option `run_mod`")
  world:see("Option layout has to be")
  equal({ world:turn("keep me"), world:draft(), #world.requests }, { "error", "keep me", 0 })
  world:command("HypexSettings")
  world:see("edit the file")
  world:type("e")
  equal(world:eval("[expand('%:p'), winnr()]"), { settings_file(world), 1 })
  world:command("s/run_mod/run_mode/ | write")
  world:see(" Plan ")
  equal(world:turn(), "done")
end)

test("with no setup() call, a local server is found, or the chat says what to do", function(world)
  local settings = vim.json.encode({ host_path = world.HOST, providers = world:local_presets() })
  world:write({ [settings_file(world)] = "\239\187\191\r\n" .. settings .. "\r\n" })
  world:open({ options = false })
  world:see("Provider  20/20")
  world:type("<Esc>")
  world:see("No model found")
  world.models = { { id = "text-embedding" }, { id = "found" } }
  equal({ world:turn(), world.requests[1].body.model }, { "done", "found" })
  world:see("ollama · found")
  lacks(world.requests[1].head:lower(), "authorization")
end)

test("a key in the environment picks its preset, and a key command runs on first use", function(world)
  local providers = vim.tbl_extend("error", world:local_presets(), { groq = { base_url = world.url } })
  world:write({ [settings_file(world)] = vim.json.encode({ host_path = world.HOST, providers = providers }) })
  world:open({ options = false, env = { GROQ_API_KEY = "from-env" } })
  world:turn()
  contains(world.requests[1].head, "Bearer from-env")
  world:quit()

  local command = { "sh", "-c", "touch " .. world:path("asked") .. "; echo from-command; echo notes" }
  world:open({ options = { providers = { mock = { api_key_cmd = command } } } })
  equal(world:read("asked"), nil)
  world:turn()
  contains(world.requests[2].head, "Bearer from-command\r")
end)

test(":checkhealth and :HypexLog describe the host", function(world)
  world:open()
  world:command("HypexLog")
  world:see("serves " .. world.workspace)
  world:command("checkhealth hypex")
  world:see("OK Host 0.")
  world:see("Model scripted from mock")
end)

test(":HypexBuild shows progress, and the cause of a failure", function(world)
  local cargo = [[#!/bin/sh
printf '    Building [==>  ] 12/240: tokio\r' >&2
until test -e "$HOME/go"; do sleep 0.05; done
echo 'error: linker `cc` not found' >&2; exit 101]]
  world:write({ ["../bin/cargo"] = cargo })
  world:shell("chmod +x ../bin/cargo")
  world:open({ env = { PATH = world.folder .. "/bin:" .. vim.env.PATH } })
  world:command("HypexBuild")
  world:see("Building the host: 12 of 240")
  world:write({ ["../home/go"] = "" })
  world:see("error: linker `cc` not found")
end)

test("the manual has a tag for every command and option, and names every key", function(world)
  world:write({ ["doc/hypex.txt"] = world:read(world.ROOT .. "/doc/hypex.txt") })
  world:open({ options = { keys = { chat = { help = false } } } })
  world:command("helptags doc | HypexSettings")
  world:see("Hypex settings")
  local tags, manual = world:read("doc/tags"), world:read("doc/hypex.txt")
  for _, command in ipairs(world:eval("getcompletion('Hypex', 'command')")) do
    contains(tags, ":" .. command .. "\t")
  end
  local options = table.concat(world:eval("getline(1, '$')"), "\n"):match("\nOptions(.-)\n\n")
  for option in options:gmatch("\n  ([%w_]+) =") do
    assert(tags:find("hypex%-" .. option .. "\t") or tags:find("hypex%-option%-" .. option .. "\t"), option)
  end
  for _, bindings in pairs(world:lua("return require('hypex.keys').DEFAULTS")) do
    for _, binding in ipairs(bindings) do
      contains(manual, binding.action)
      contains(manual, binding.keys[1])
    end
  end
end)
