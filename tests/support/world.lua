-- One test's workspace, home folder, scripted model and Neovim. It passes unknown methods on to that Neovim.
local Editor = require("support.editor")

local ROOT = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h")
local model_server = dofile(ROOT .. "/scripts/lib/model_server.lua")

local World = { ROOT = ROOT, HOST = ROOT .. "/target/debug/hypex", READING_MS = 450 }

function World:__index(name)
  return World[name] or (Editor[name] and function(_, ...)
    return Editor[name](self.editor, ...)
  end)
end

function World.new()
  local self = setmetatable(
    { replies = {}, requests = {}, title_requests = {}, editors = {}, processes = {}, turns_seen = 0 },
    World
  )
  self.folder = vim.uv.fs_realpath(vim.uv.fs_mkdtemp(vim.uv.os_tmpdir() .. "/hypex-XXXXXX"))
  self.workspace, self.home = self.folder .. "/ws", self.folder .. "/home"
  vim.fn.mkdir(self.workspace, "p")
  vim.fn.mkdir(self.home, "p")
  self.url, self.listener = model_server.start(function(request)
    if not request.body or request.head:find("^POST %S*/api/show") then
      return self.listing and self.listing(request) or { body = vim.json.encode({ data = self.models or {} }) }
    end
    if request.raw:find("You name chats.", 1, true) then
      table.insert(self.title_requests, request)
      return self.title or { text = "Scripted title", usage = { prompt_tokens = 0, completion_tokens = 0 } }
    end
    table.insert(self.requests, request)
    return self.respond and self.respond(request) or table.remove(self.replies, 1) or { text = "Done." }
  end)
  return self
end

-- Points every local preset at the test's own server, so that no default port is probed.
function World:local_presets()
  local preset = { base_url = self.url, protocol = "openai-chat" }
  return { ollama = preset, llamacpp = preset, lmstudio = preset, vllm = preset }
end

function World:path(name)
  return vim.fs.normalize(name:find("^/") and name or self.workspace .. "/" .. name, { expand_env = false })
end

function World:write(files)
  for name, content in pairs(files) do
    vim.fn.mkdir(vim.fs.dirname(self:path(name)), "p")
    local file = assert(io.open(self:path(name), "wb"))
    file:write(content)
    file:close()
  end
end

function World:read(name)
  local file = io.open(self:path(name), "rb")
  local content = file and file:read("*a")
  return file and file:close() and content
end

function World:shell(command)
  local result = vim.system({ "sh", "-ec", command }, { cwd = self.workspace, env = { HOME = self.home } }):wait()
  assert(result.code == 0, result.stderr)
  return result.stdout
end

-- `setup` takes files, edit (a file to open), options (false: no setup() call), env, init, columns and rows.
function World:start(setup)
  setup = setup or {}
  self:write(setup.files or {})
  local provider = { protocol = "openai-chat", base_url = self.url, model = "scripted" }
  local options = { host_path = World.HOST, provider = "mock", providers = { mock = provider } }
  local environment = { PATH = vim.env.PATH, HOME = self.home, LANG = "C.UTF-8", HYPEX_ROOT = ROOT }
  if setup.options ~= false then
    environment.HYPEX_OPTIONS = vim.json.encode(vim.tbl_deep_extend("force", options, setup.options or {}))
  end
  local arguments = { "-u", setup.init or ROOT .. "/tests/support/init.lua", setup.edit }
  environment = vim.tbl_extend("force", environment, setup.env or {})
  self.editor = Editor.start(arguments, self.workspace, environment, setup.columns or 160, setup.rows or 45)
  self.turns_seen = 0
  table.insert(self.editors, self.editor)
end

function World:browser(display)
  self.chromium = self.chromium or require("support.browser").start(self.folder .. "/chromium", display)
  return self.chromium
end

-- It ends with the test.
function World:spawn(command, on_output, environment)
  local function hear(_, output)
    on_output(output or "")
  end
  table.insert(self.processes, vim.system(command, { stdout = hear, stderr = hear, env = environment }))
  return self.processes[#self.processes]
end

-- For work that downloads something.
function World.patiently(_, work, ...)
  local usual = Editor.timeout_ms
  Editor.timeout_ms = 300000
  work(...)
  Editor.timeout_ms = usual
end

function World:open(setup)
  self:start(setup)
  self:command("Hypex")
  self:wait("the host", function()
    return self:status().session.id
  end)
end

function World:command(command)
  self:type("<C-\\><C-n>:" .. command:gsub("<", "<lt>") .. "<CR>")
  self:eval("1")
end

function World:quit()
  self:type("<C-\\><C-n>:qa<CR>")
  self:wait("Neovim to exit", function()
    return self.editor.exited
  end)
end

function World:status()
  return self:lua("return require('hypex').status()")
end

function World:events(name)
  return vim.tbl_filter(function(event)
    return event.name == name
  end, self:eval("g:events"))
end

-- Presses the keys in Normal mode, and waits for the restore that they bring.
function World:restore(keys)
  local count = #self:events("HypexRestored")
  self:type("<C-\\><C-n>" .. keys)
  return self:restored(count + 1)
end

function World:restored(index)
  return self:wait("the restore", function()
    return self:events("HypexRestored")[index]
  end).data.files
end

function World:reply(...)
  vim.list_extend(self.replies, { ... })
end

function World:calls(...)
  self:reply({ calls = { ... } })
end

-- Types the message in the input where the cursor is there, and else sends it through the Lua interface.
function World:say(text)
  if self:eval("&filetype") == "hypex-input" and self:eval("mode()") == "i" then
    self:type(text:gsub("<", "<lt>"):gsub("\n", "<C-j>") .. "<CR>")
  else
    self:lua("require('hypex').send(...)", text)
  end
end

-- Waits for the next turn to end, and gives its outcome.
function World:finish()
  self.turns_seen = self.turns_seen + 1
  return self:wait("the end of the turn", function()
    return self:events("HypexTurnEnd")[self.turns_seen]
  end).data.outcome
end

function World:turn(text)
  self:say(text or "go")
  return self:finish()
end

-- Runs one reply's calls to the end of the turn, and gives their results.
function World:run(...)
  self:calls(...)
  self:turn()
  return unpack(self:results())
end

-- Starts a turn with these calls, and waits for the first card.
function World:propose(...)
  self:calls(...)
  self:say("go")
  return self:card()
end

function World:card()
  return self:wait("a card", function()
    return self:status().approval
  end)
end

-- Goes to the card by key, and presses `key` there.
function World:answer(key)
  self:card()
  self:type(self:eval("mode()") == "i" and "<Tab>" or "g<CR>")
  self:wait("the card's focus", function()
    return self:eval("&filetype") == "hypex-card"
  end)
  self:type(key)
  self:eval("1")
end

function World:confirm(title, key)
  self:see(title)
  vim.wait(World.READING_MS)
  self:type(key)
  self:see_no(title)
end

function World:request(index)
  return self:wait("request " .. index, function()
    return self.requests[index]
  end)
end

function World:messages()
  return self.requests[#self.requests].body.messages
end

-- Types and sends a message, and gives what the model got for it, with the system prompt if it was the first.
function World:sent(text)
  self:lua("require('hypex').open()")
  self:wait("Insert mode", function()
    return self:eval("mode()") == "i"
  end)
  local count = #self.requests
  self:turn(text)
  local messages = assert(self.requests[count + 1], "nothing was sent").body.messages
  return (#messages == 2 and messages[1].content .. "\n" or "") .. messages[#messages].content
end

-- The tool results since the last message of the user's, as the model last got them.
function World:results()
  local results = {}
  for _, message in ipairs(self:messages()) do
    results = message.role == "user" and {} or results
    table.insert(results, message.role == "tool" and message.content or nil)
  end
  return results
end

function World:lines(name)
  return self:lua("return vim.fn.getbufline(vim.fn.bufnr(...), 1, '$')", self:path(name))
end

function World:chat_lines(filetype)
  return self:lua(
    "local filetype = ... return vim.fn.getbufline(vim.iter(vim.api.nvim_list_bufs()):find(function(b) return vim.bo[b].filetype == filetype end), 1, '$')",
    filetype
  )
end

function World:transcript()
  return table.concat(self:chat_lines("hypex"), "\n")
end

function World:draft()
  return table.concat(self:chat_lines("hypex-input"), "\n")
end

function World:to_code()
  self:command("1wincmd w")
end

function World:host_pid()
  return vim.api.nvim_get_proc_children(self.editor.pid)[1]
end

function World:wait_until_gone(pid)
  self:wait("process " .. pid .. " to end", function()
    return not vim.system({ "ps", "-o", "stat=", "-p", tostring(pid) }):wait().stdout:find("^%s*[^Z%s]")
  end)
end

function World:pid_in(name)
  return self:wait(name, function()
    return tonumber(self:read(name) or "")
  end)
end

function World:stored(pattern)
  return vim.fn.glob(self.home .. "/.local/share/hypex/workspaces/*/" .. pattern, true, true)
end

function World:assert_no_error_shown()
  if self.editor and not self.editor.exited then
    assert(not self:call("nvim_get_mode").blocking, "Neovim waits at a prompt")
    local messages = self:eval("execute('messages')")
    assert(
      not messages:find("%f[%w][EW]%d+:") and not messages:find("Failed at") and not messages:find("Error"),
      messages
    )
  end
end

function World:describe()
  local screen = self.editor and self.editor:screen():gsub(" +\n", "\n"):gsub("\n~[^\n]*│\n", "\n") or ""
  return screen .. "\n" .. (self:read(self.home .. "/.local/state/nvim/hypex.log") or "")
end

function World:destroy()
  for _, editor in ipairs(self.editors) do
    local children = editor.exited and {} or vim.api.nvim_get_proc_children(editor.pid)
    editor:kill()
    for _, pid in ipairs(children) do
      self:wait_until_gone(pid)
    end
  end
  if self.chromium then
    self.chromium:stop()
  end
  for _, process in ipairs(self.processes) do
    process:kill("sigterm")
    process:kill("sigcont")
    process:wait(5000)
  end
  self.listener:close()
  vim.fn.delete(self.folder, "rf")
end

return World
