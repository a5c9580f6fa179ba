-- Random turns, disturbed at random. $HYPEX_SOAK_TURNS and $HYPEX_SOAK_SEED give a longer or another run.
-- The seed fixes what is done, but not how far a turn has come by then.
local suite = require("support.suite")
local test, equal, contains = suite.test, suite.equal, suite.contains

local calls = require("support.calls")
local wire = require("support.wire")

local TURNS = tonumber(vim.env.HYPEX_SOAK_TURNS) or 40
local SEED = tonumber(vim.env.HYPEX_SOAK_SEED) or 1
local CHECK_EVERY = math.max(math.floor(TURNS / 10), 20)

-- The user writes under the first line of this file, and the agent under the last.
local SHARED = "user:\n1\n2\n3\n4\nagent:\n"
local TEXTS = { "Plain words.", "A **list**:\n\n- é\n- 漢字", "```lua\nlocal a = 1\n```\nSo.", "```rust\nfn open(" }
local FAULTS = {
  { status = 400, body = '{"error":{"message":"refused"}}' },
  { status = 404, body = "<html>gone</html>" },
  { status = 429, header = "Retry-After: 0", body = "{}" },
  { text = "Cut off in the", finish = false },
  { text = "Too long", finish = "length" },
  { calls = { { "write_file", '{"path":"half","content":"ha' } }, finish = "length" },
}

local function pick(list)
  return list[math.random(#list)]
end

local function chance(share)
  return math.random() < share
end

local function random_call(turn)
  return pick({
    calls.read("shared"),
    calls.read("missing"),
    calls.edit("shared", "agent:", "agent:\nby the agent " .. turn),
    calls.edit("shared", "agent:", "agent:\nagain " .. turn),
    calls.write("made/" .. turn % 7, turn .. "\n"),
    calls.run("echo " .. turn .. " >>log; sleep 0.02"),
    calls.run("rm -rf made; seq 20; exit 3"),
  })
end

local function random_replies(turn)
  local replies = {}
  for _ = 1, math.random(0, 2) do
    local batch = { random_call(turn), chance(0.4) and random_call(turn) or nil }
    table.insert(replies, { text = pick(TEXTS), calls = batch, delay_ms = 2 })
  end
  table.insert(replies, { reasoning = chance(0.2) and "Let me think." or nil, text = pick(TEXTS), delay_ms = 4 })
  if chance(0.2) then
    table.insert(replies, math.random(#replies), pick(FAULTS))
  end
  return replies
end

local Soak = {}
Soak.__index = Soak

function Soak:open_chat()
  self.world:lua("require('hypex').open()")
  self.world:wait("the input", function()
    return self.world:eval("&filetype .. mode()") == "hypex-inputi"
  end)
end

function Soak:say(text)
  self:open_chat()
  self.world:say(text)
  self.world:eval("1")
  table.insert(self.messages, text)
end

function Soak:to_shared_file()
  self.world:lua("require('hypex.chat').open_file({ path = 'shared' })")
end

function Soak:edit_by_hand(saves)
  local line = ("by the user %d."):format(#self.own_lines + 1)
  self:to_shared_file()
  self.world:command(("call append(1, '%s')%s"):format(line, saves and " | write" or ""))
  table.insert(self.own_lines, line)
end

function Soak:close_windows(way)
  if way == "wipe the file" then
    self:to_shared_file()
    return self.world:command("update | bwipeout")
  end
  self:open_chat()
  self.world:command(way)
end

function Soak:until_idle(answer)
  self.world:wait("the end of the turn", function()
    local status = self.world:status()
    if status.approval then
      self.world:lua("require('hypex').answer(...)", answer)
    end
    return not status.busy
  end)
end

function Soak:has_question()
  return self.world:eval("&filetype") == "hypex-dialog"
end

-- Those of the texts that are in neither of the chat's buffers. It looks in the editor, since the chat grows long.
function Soak:missing(texts)
  return self.world:lua(
    [[local lines = vim.api.nvim_buf_get_lines(require("hypex.chat.transcript").buffer(), 0, -1, true)
    local all = table.concat(lines, "\n") .. require("hypex.chat.input").text()
    return vim.tbl_filter(function(text) return not all:find(text, 1, true) end, ...)]],
    texts
  )
end

function Soak:expect_messages(first)
  self:open_chat()
  local texts = vim.list_slice(self.messages, first)
  pcall(self.world.wait, self.world, "the messages", function()
    return #self:missing(texts) == 0
  end)
  equal(self:missing(texts), {})
end

-- Empties the input, and forgets the messages that had come back to it.
function Soak:discard_draft()
  local draft = self.world:draft()
  self.messages = vim.tbl_filter(function(text)
    return not draft:find(text, 1, true)
  end, self.messages)
  self:open_chat()
  self.world:type("<C-\\><C-n>ggdG")
  return draft
end

function Soak:expect_own_lines()
  self:to_shared_file()
  local found = vim.tbl_filter(function(line)
    return line:find("^by the user")
  end, self.world:lines("shared"))
  equal(vim.fn.reverse(found), self.own_lines)
end

function Soak:restore(command)
  local world = self.world
  world:call("nvim_command", "let g:events = [] | messages clear")
  world:command(command)
  world:wait("the outcome of " .. command, function()
    return world:events("HypexRestored")[1] or self:has_question() or world:eval("execute('messages')"):find("nothing")
  end)
  if self:has_question() then
    self.counts.questions = (self.counts.questions or 0) + 1
    world:type("n")
  end
end

function Soak:rewind(undoes)
  local world = self.world
  if #self.messages == 0 then
    return
  end
  world:call("nvim_command", "let g:events = []")
  world:command("HypexRewind")
  world:wait("the message to come back", function()
    return world:draft():find(self.messages[#self.messages], 1, true)
  end)
  vim.wait(30)
  if self:has_question() then
    if undoes then
      world:confirm("Undo its changes too?", "y")
      world:wait("the restore", function()
        return world:events("HypexRestored")[1] or self:has_question()
      end)
    end
    world:type(self:has_question() and "n" or "")
  end
  self:discard_draft()
end

function Soak:perform(action)
  self.counts[action[1]] = (self.counts[action[1]] or 0) + 1
  table.insert(self.recent, table.concat(vim.tbl_map(tostring, action), " "))
  self[action[1]](self, unpack(action, 2))
end

function Soak:stop()
  self.world:command("HypexStop")
end

function Soak:turn(turn)
  local world, first = self.world, #self.messages + 1
  local closing = pick({ "only", "quit", "bwipeout", "wincmd k | bwipeout", "wincmd t | only", "wipe the file" })
  local answer = pick({ "allow", "allow", "deny" })
  self.recent, world.replies, world.requests = { "turn " .. turn }, random_replies(turn), {}
  world:command("HypexMode " .. pick({ "auto", "auto", "approve" }))
  self:perform({ "say", ("Message %d."):format(turn) })
  for _, disturbance in ipairs({
    { 0.2, { "close_windows", closing } },
    { 0.3, { "edit_by_hand", chance(0.5) } },
    { 0.15, { "say", ("Afterthought %d."):format(turn) } },
    { 0.2, { "stop" } },
  }) do
    if chance(disturbance[1]) then
      vim.wait(math.random(0, 25))
      self:perform(disturbance[2])
    end
  end
  self:until_idle(answer)
  self:expect_messages(first)
  self:discard_draft()
  for _, request in ipairs(world.requests) do
    wire.check("openai-chat", request.body)
  end
  world:assert_no_error_shown()

  for _, afterwards in ipairs({
    { 0.25, { "restore", "HypexUndoCheckpoint" } },
    { 0.15, { "restore", "HypexRedoCheckpoint" } },
    { 0.12, { "rewind", chance(0.3) } },
  }) do
    if chance(afterwards[1]) then
      self:perform(afterwards[2])
      world:assert_no_error_shown()
    end
  end
  self:expect_own_lines()
  equal(world:eval("&cmdheight"), 1)
end

local function resident_mb(pid)
  return tonumber(vim.system({ "ps", "-o", "rss=", "-p", tostring(pid) }):wait().stdout) / 1024
end

function Soak:check_all(moment)
  local world = self.world
  self:expect_messages(1)
  equal(world:host_pid(), self.host)
  io.write(("soak: %s, host %.0f MB, Neovim %.0f MB (Lua %.1f MB), %d buffers, %d transcript lines\n"):format(
    moment,
    resident_mb(self.host),
    resident_mb(world.editor.pid),
    -- Compiled traces count too, up to LuaJIT's own limit.
    world:lua("if jit then jit.flush() end collectgarbage() return collectgarbage('count')") / 1024,
    world:eval("len(getbufinfo())"),
    #world:chat_lines("hypex")
  ))
  io.flush()
end

test("random turns with stops, restores, closed windows and faults lose no text", function(world)
  math.randomseed(SEED)
  world:open({ files = { shared = SHARED }, edit = "shared", options = { run_mode = "auto" } })
  local soak =
    setmetatable({ world = world, host = world:host_pid(), messages = {}, own_lines = {}, counts = {} }, Soak)
  for turn = 1, TURNS do
    local passed, failure = xpcall(soak.turn, debug.traceback, soak, turn)
    assert(passed, ("seed %d, %s:\n%s"):format(SEED, table.concat(soak.recent, ", "), failure))
    if turn % CHECK_EVERY == 0 or turn == TURNS then
      soak:check_all("turn " .. turn)
    end
  end
  soak:edit_by_hand(true)
  for _, line in ipairs(soak.own_lines) do
    contains(world:read("shared"), line)
  end
  io.write("soak: ", vim.inspect(soak.counts, { newline = " ", indent = "" }), "\n")

  -- What a new Neovim takes for the same chat is the history's share of the memory.
  world:command("wall")
  world:quit()
  world:open()
  world:wait("the whole chat", function()
    return world:transcript():find(soak.messages[1] or "", 1, true)
  end)
  soak.host = world:host_pid()
  soak:check_all("resumed")
end)
