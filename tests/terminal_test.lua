local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local EDIT = { "edit_file", { path = "a.txt", old_string = "one", new_string = "two" } }

local function command_line(world, ...)
  return { world.HOST, "run", "--base-url", world.url, "--model", "scripted", ... }
end

local function start(world, command, stdin)
  local result
  local options = { cwd = world.workspace, env = { HOME = world.home, PATH = vim.env.PATH }, clear_env = true }
  local process = vim.system(command, vim.tbl_extend("error", options, { stdin = stdin }), function(ended)
    result = ended
  end)
  return function()
    assert(vim.wait(10000, function()
      return result ~= nil
    end, 5))
    return result
  end,
    process
end

local function run(world, ...)
  return start(world, command_line(world, ...))()
end

local function undo(world, ...)
  return start(world, { world.HOST, "undo", ... })()
end

test("it reads, edits and tests under the same steering, undo takes that back, and Neovim opens it", function(world)
  world:write({ ["a.txt"] = "one\n", ["AGENTS.md"] = "Use tabs." })
  world:calls({ "read_file", { path = "a.txt" } })
  world:calls(EDIT, { "run_command", { command = "grep two a.txt" } })
  world:reply({ text = "It passes." })
  local result = start(world, command_line(world, "--mode", "auto", "fix", "it"), "the piped log\n")()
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
  contains(start(world, command_line(world, "go"), ("x"):rep(2000001))().stderr, "More than 2 MB")

  world:calls({ "run_command", { command = "echo $$ > pid; sleep 60" } })
  local finish, process = start(world, command_line(world, "--mode", "auto", "go"))
  vim.wait(5000, function()
    return tonumber(world:read("pid") or "") ~= nil
  end)
  process:kill("sigint")
  equal(finish().code, 130)

  world:write({ [world.home .. "/.config/hypex/settings.json"] = '{ "max_iterations": 1 }' })
  world:calls({ "read_file", { path = "a.txt" } })
  equal(run(world, "go").code, 4)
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
  vim.wait(50)
  world:type("not now<CR>")
  world:see("[2Jafter")
  equal(
    { world:read("a.txt"), world:results()[2], world:read("made") },
    { "two\n", "The user denied this call: not now" }
  )
end)
