local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")

local EDIT = { "edit_file", { path = "a.txt", old_string = "one", new_string = "two" } }

local function command_line(world, ...)
  return { world.HOST, "run", "--base-url", world.url, "--model", "scripted", ... }
end

local function settle(world, settings)
  settings.providers = world:local_presets()
  world:write({ [world.home .. "/.config/hypex/settings.json"] = vim.json.encode(settings) })
end

-- `options` are those of vim.system().
local function start(world, command, options)
  local result
  local usual = { cwd = world.workspace, env = { HOME = world.home, PATH = vim.env.PATH }, clear_env = true }
  local process = vim.system(command, vim.tbl_deep_extend("error", usual, options or {}), function(ended)
    result = ended
  end)
  local function finish()
    return world:wait("hypex to end", function()
      return result
    end)
  end
  return finish, process
end

local function run(world, ...)
  return start(world, command_line(world, ...))()
end

local function undo(world, ...)
  settle(world, {})
  return start(world, { world.HOST, "undo", ... })()
end

test("it reads, edits and tests under the same steering, undo takes that back, and Neovim opens it", function(world)
  world:write({ ["a.txt"] = "one\n", ["AGENTS.md"] = "Use tabs." })
  world:calls({ "read_file", { path = "a.txt" } })
  world:calls(EDIT, { "run_command", { command = "grep two a.txt" } })
  world:reply({ text = "It passes." })
  local result = start(world, command_line(world, "--mode", "auto", "fix", "it"), { stdin = "the piped log\n" })()
  equal({ result.code, result.stdout, world:read("a.txt") }, { 0, "It passes.\n", "two\n" })
  contains(result.stderr, "✓ edit_file a.txt (+1 -1)")
  contains(world.requests[1].raw, "Use tabs.")
  contains(world.requests[1].raw, "the piped log")
  equal({ undo(world).code, world:read("a.txt"), undo(world).code }, { 0, "one\n", 1 })
  equal({ undo(world, "--redo").code, world:read("a.txt") }, { 0, "two\n" })
  world:write({ ["a.txt"] = "mine\n" })
  equal({ undo(world).code, world:read("a.txt") }, { 3, "mine\n" })

  equal(run(world, "--continue", "more").code, 0)
  contains(world.requests[4].raw, "It passes.")
  world:open()
  world:see("It passes.")
  contains(undo(world).stderr, "open in another Hypex")
end)

test("without a terminal it denies, and each ending has its exit code", function(world)
  world:write({ ["a.txt"] = "one\n" })
  world:calls(EDIT)
  equal({ run(world, "go").code, world:read("a.txt") }, { 3, "one\n" })
  world:reply({ status = 400, body = '{"error":{"message":"no such model"}}' })
  local failed = run(world, "go")
  equal({ failed.code, failed.stdout }, { 1, "" })
  contains(failed.stderr, "no such model")
  lacks(world.requests[#world.requests].raw, "denied")
  equal({ run(world, "--mode", "yolo", "go").code, run(world, "/nothing").code, run(world, "/help").code }, { 2, 1, 0 })
  contains(run(world, "--protocol", "smoke", "go").stderr, "smoke")
  contains(start(world, command_line(world, "go"), { stdin = ("x"):rep(2000001) })().stderr, "More than 2 MB")

  world:calls({ "run_command", { command = "echo $$ > pid; sleep 60" } })
  local finish, process = start(world, command_line(world, "--mode", "auto", "go"))
  world:pid_in("pid")
  process:kill("sigint")
  equal(finish().code, 130)

  settle(world, { max_iterations = 1 })
  world:calls({ "read_file", { path = "a.txt" } })
  equal(run(world, "go").code, 4)
end)

for _, case in ipairs({ { "--partial", "new\n" }, { "--trust", "old\n" } }) do
  test("undo " .. case[1] .. " restores what it may, and never over a later change", function(world)
    world:write({ clear = "old\n", clashing = "old\n", doubtful = "old\n" })
    -- The sleep makes the command long enough for the user to have had a hand in it.
    world:calls(calls.edit("clear"), calls.edit("clashing"), calls.run("echo new >doubtful; sleep 3.1"))
    run(world, "--mode", "auto", "go")
    world:write({ clashing = "mine\n" })
    local function ending_of(result)
      return { result.code, world:read("clear"), world:read("clashing"), world:read("doubtful") }
    end

    local asked = undo(world)
    equal(ending_of(asked), { 3, "new\n", "mine\n", "new\n" })
    contains(asked.stderr, "clashing conflicts with a later change\ndoubtful may not be the agent's")
    local decided = undo(world, case[1])
    equal(ending_of(decided), { 3, "old\n", "mine\n", case[2] })
    contains(decided.stderr, "clashing: left alone")
    equal(ending_of(undo(world, "--redo")), { 0, "new\n", "mine\n", "new\n" })
  end)
end

test("undo counts the files that it does not list", function(world)
  world:calls(calls.run("for name in $(seq 60); do echo new >$name; done"))
  run(world, "--mode", "auto", "go")
  world:shell("for name in $(seq 60); do echo mine >$name; done")
  contains(undo(world).stderr, "and 10 more")
  contains(undo(world, "--partial").stderr, "and 20 more")
end)

test("a run that sent nothing leaves no session in the way of undo and --continue", function(world)
  world:write({ ["a.txt"] = "one\n" })
  world:calls(EDIT)
  run(world, "--mode", "auto", "go")
  equal({ run(world, "/typo").code, #world:stored("sessions/*") }, { 1, 1 })
  equal({ undo(world).code, world:read("a.txt") }, { 0, "one\n" })
end)

test("$HYPEX_API_KEY goes to --base-url alone, and no command sees it", function(world)
  settle(world, {})
  local function run_with(key, command)
    world:calls(calls.run("echo key:$HYPEX_API_KEY."))
    local result = start(world, command, { env = { HYPEX_API_KEY = key } })()
    equal({ result.code, world:results() }, { 0, { "key:.\n[exit code 0]" } })
    return world.requests[#world.requests].head
  end
  local own_server = command_line(world, "--mode", "auto", "go")
  contains(run_with("fake-key\r\n", own_server), "Bearer fake-key\r\n")
  lacks(run_with(" ", own_server), "Bearer")
  local preset = { world.HOST, "run", "--provider", "vllm", "--model", "scripted", "--mode", "auto", "go" }
  lacks(run_with("fake-key", preset), "fake-key")
end)

test("--json prints one event to a line", function(world)
  world:calls({ "list_directory", { path = "." } })
  local types = {}
  for line in vim.gsplit(run(world, "--json", "go").stdout, "\n", { trimempty = true }) do
    local type = vim.json.decode(line).type
    table.insert(types, type ~= types[#types] and type or nil)
  end
  equal(types, { "start", "system", "user", "reply_end", "tool_result", "text", "reply_end", "turn_end", "end" })
end)

test("on a terminal it asks, and a reply cannot drive that terminal", function(world)
  world:start({ files = { ["a.txt"] = "one\n" } })
  world:calls(EDIT)
  world:calls({ "run_command", { command = "touch made" } })
  world:reply({ text = "before\27[2Jafter" })
  world:lua("vim.fn.jobstart(..., { term = true }) vim.cmd.startinsert()", command_line(world, "go"))
  world:see("Allow?")
  world:see("+two")
  world:type("y<CR>")
  world:see("touch made")
  world:type("not now<CR>")
  world:see("[2Jafter")
  equal(
    { world:read("a.txt"), world:results()[2], world:read("made") },
    { "two\n", "The user denied this call: not now" }
  )
end)
