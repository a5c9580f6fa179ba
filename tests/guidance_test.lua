local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")
local read, run, write = calls.read, calls.run, calls.write

local function rule(frontmatter, body)
  return "---\n" .. frontmatter .. "\n---\n" .. body .. "\n"
end

local RULES = {
  ["README.md"] = "hello\n",
  ["src/a.ts"] = "let a\n",
  ["db/0.sql"] = "select 0;\n",
  [".hypex/steering/ts.md"] = rule("glob: **/*.ts", "TS-RULE"),
  [".cursor/rules/sql.mdc"] = rule("globs: *.sql", "SQL-RULE"),
}

test("rules follow the active editor, by priority, and a change on disk counts from the next turn", function(world)
  world:open({ files = RULES, edit = "README.md" })
  lacks(world:sent("one"), "Active steering rules")
  world:write({ [".hypex/steering/all.md"] = rule("alwaysApply: true\npriority: 10", "ALL-RULE") })
  world:command("1wincmd w | edit src/a.ts")
  assert(world:sent("two"):find("## Active steering rules.*ALL%-RULE.*TS%-RULE"))
  world:see("rules: all, ts")
  lacks(world:sent("three"), "RULE")
  world:write({ [".hypex/steering/all.md"] = rule("alwaysApply: true", "NEW-RULE") })
  world:command("1wincmd w | edit README.md")
  local fourth = world:sent("see @db/0.sql")
  for _, part in ipairs({ "NEW-RULE", "SQL-RULE", "No longer applies: .hypex/steering/ts.md" }) do
    contains(fourth, part)
  end
end)

test("a write without its rule goes back to the model before any card", function(world)
  world:open({ files = RULES, edit = "README.md" })
  world:calls(write("db/1.sql"), write("db/2.sql"))
  world:propose(write("db/1.sql", "second try\n"))
  local first, second = unpack(world:results())
  contains(first, "SQL-RULE")
  contains(second, "Nothing was written")
  lacks(second, "SQL-RULE")
  world:answer("y")
  world:finish()
  equal({ world:read("db/1.sql"), world:read("db/2.sql"), #world:events("HypexApproval") }, { "second try\n", nil, 1 })
  lacks(world:sent("next"), "No longer applies")
end)

test("a read brings its rules once, nested AGENTS.md among them", function(world)
  world:open({
    files = vim.tbl_extend("error", RULES, { ["src/AGENTS.md"] = "NESTED-RULE", ["src/b.ts"] = "" }),
    options = { run_mode = "auto" },
  })
  local results = table.concat({ world:run(read("src/a.ts"), read("src/b.ts"), read("README.md")) })
  equal({ select(2, results:gsub("TS%-RULE", "")), select(2, results:gsub("NESTED%-RULE", "")) }, { 1, 1 })
  lacks(world.requests[1].raw, "RULE")
  contains(world:run(write("src/c.ts")), "Created")
end)

test("a broken rule is a diagnostic and a line in the chat until it is fixed", function(world)
  world:open({ files = { [".hypex/steering/bad.md"] = rule("priority: 1\nglob: src/{a", "Text") }, columns = 300 })
  world:see(".hypex/steering/bad.md:3 is not loaded. The pattern src/{a can never match")
  world:command("1wincmd w | edit .hypex/steering/bad.md")
  equal(world:lua("local found = vim.diagnostic.get(0)[1] return { found.lnum, found.source }"), { 2, "Hypex" })
  world:command("3s/$/}/ | write")
  world:wait("the diagnostic to go", function()
    return #world:lua("return vim.diagnostic.get()") == 0
  end)
end)

test(":HypexSteering makes a rule that loads, never overwrites one, and opens the folder", function(world)
  world:open({ files = { ["a.py"] = "" }, edit = "a.py" })
  world:command("HypexSteering new")
  world:type("../House Style<CR>")
  world:see('glob: "**/*.py"')
  world:type("APY-RULE<Esc>:write | edit a.py<CR>")
  contains(world:sent("hi"), "### .hypex/steering/house-style.md (**/*.py)")
  world:command("HypexSteering new house style")
  world:see("exists already")
  world:command("HypexSteering open")
  world:see("house-style.md")
  world:wait("the folder", function()
    return world:eval("get(b:, 'netrw_curdir', '')"):find("%.hypex/steering/?$")
  end)
end)

local SKILLS = {
  [".claude/skills/audit/SKILL.md"] = rule(
    "description: Audit licences\nwhen_to_use: licence audit\nallowed-tools: Read, Bash(echo ok:*)",
    "AUDIT-SKILL"
  ),
  ["../home/.hypex/skills/poem/SKILL.md"] = rule("description: Writes a limerick", "POEM-SKILL"),
}

test("a skill joins the turn that matches or forces it, and no other", function(world)
  world:open({ files = SKILLS })
  lacks(world:sent("please write the code for this file"), "SKILL")
  contains(world:sent("Two limericks, please"), "POEM-SKILL")
  world:see("skill: poem")
  contains(world:sent("thanks"), "No longer applies: poem")
  world:command("HypexSkills")
  world:see("Skills  5/5")
  world:type("poem")
  world:see("POEM-SKILL")
  world:type("<CR>")
  world:see_no("POEM-SKILL")
  assert(world:sent("about cats"):find("POEM%-SKILL.*Use the skill poem.\n\nabout cats$"))
end)

test("allowed_tools restricts at the gate, and grants nothing", function(world)
  world:open({ files = vim.tbl_extend("error", SKILLS, { a = "text" }) })
  world:calls(read("a"), write("b"), run("echo ok; touch b"), run("echo ok then"))
  world:say("/audit ")
  equal(world:card().tool, "run_command")
  world:answer("y")
  world:finish()
  local results = world:results()
  contains(results[2], "Blocked: the skill audit")
  contains(results[3], "Blocked: the skill audit")
  equal({ results[4], world:read("b") }, { "ok then\n[exit code 0]" })
  equal(world:propose(write("b")).tool, "write_file")
end)

test("profiles are chosen by pill, command or trigger, and last with their session", function(world)
  world:open({ files = { [".hypex/profiles/dba.md"] = rule("name: DBA\ntriggers: \\bvacuum\\b", "DBA-PROFILE") } })
  world:click("Default")
  world:see("Profile  15/15")
  world:type("architect<CR>")
  world:see(" Architect ")
  contains(world:sent("hi"), "software architect")
  world:command("HypexProfile nobody")
  world:see('no profile "nobody"')
  world:command("HypexProfile auto")
  contains(world:sent("it crashes"), "working as a debugger")
  world:see("profile: Debugger")
  contains(world:sent("VACUUM crashes"), "DBA-PROFILE")
  world:see("Auto: DBA")
  world:quit()
  world:open()
  world:see(" Auto ")
  equal(world:status().profile, "auto")
  world:command("HypexNew")
  world:see(" Default ")
end)

test("the fixed cost of a request is within its budget under every profile", function(world)
  world:open({ files = { big = ("a line of text in the active editor\n"):rep(130) }, edit = "big" })
  for _, file in ipairs(vim.fn.glob(world.ROOT .. "/rust/agent/src/guidance/profiles/*", true, true)) do
    local profile = vim.fn.fnamemodify(file, ":t:r")
    world:command("HypexNew")
    world:command("HypexProfile " .. profile)
    world:sent("hi")
    local body = world.requests[#world.requests].body
    local bytes = #body.messages[1].content + #vim.json.encode(body.tools)
    assert(bytes <= (profile == "local" and 4000 or 10000), profile .. ": " .. bytes)
  end
end)

test("across ten turns that switch file, mode and profile, each request starts with the one before", function(world)
  world:open({ files = vim.tbl_extend("error", RULES, SKILLS), options = { run_mode = "auto" } })
  local files, modes, profiles =
    { "README.md", "src/a.ts", "db/0.sql" }, { "plan", "approve", "auto", "approve" }, { "tester", "auto", "free-tier" }
  for turn = 1, 10 do
    world:command(
      ("1wincmd w | edit %s | HypexMode %s | HypexProfile %s"):format(
        files[turn % 3 + 1],
        modes[turn % 4 + 1],
        profiles[turn % 5 % 3 + 1]
      )
    )
    world:calls(read(files[turn % 2 + 2]))
    world:sent(turn % 4 == 0 and "a limerick on why it crashes" or "go")
  end
  equal(#world.requests, 20)
  for index = 2, #world.requests do
    local earlier = world.requests[index - 1].raw:sub(1, -3)
    assert(vim.startswith(world.requests[index].raw, earlier), index)
  end
end)

test("update_memory asks, can be granted and undone, and every later turn sees it", function(world)
  local function remember(section, content)
    return { "update_memory", { section = section, content = content } }
  end
  world:open()
  world:propose(remember("Build", "use make"), remember("Style", "tabs"), remember("build", "use just"))
  world:see("+use make")
  world:answer("a")
  world:confirm("Always allow?", "y")
  world:finish()
  equal(world:read(".hypex/memory.md"), "## Build\n\nuse just\n\n## Style\n\ntabs\n")
  contains(world:sent("next"), "use just")
  world:restore("gz")
  equal(world:read(".hypex/memory.md"), nil)
  world:write({ [".hypex/memory.md"] = "\239\187\191by hand\r\n" })
  world:command("HypexNew")
  contains(world:sent("fresh"), "```markdown\nby hand\n```")
end)

test("pins are shown, kept current, stored and removable", function(world)
  world:open({
    files = { a = "1\n2\n3\n4\n", ["b.txt"] = "bee\n", [".env"] = "K=1" },
    edit = "a",
    options = { profile = "local" },
  })
  world:command("1wincmd w | 2,3HypexPin")
  for _, what in ipairs({ "b.txt", "never touch the | schema", ".env", "missing.txt" }) do
    world:command("HypexPin " .. what)
  end
  for _, text in ipairs({ " 3 pins ", "holds secrets", "no file missing.txt" }) do
    world:see(text)
  end
  local first = world:sent("one")
  for _, part in ipairs({ "a, lines 2-3:\n```\n2\n3\n```", "bee", "never touch the | schema" }) do
    contains(first, part)
  end
  world:to_code()
  world:type("ggO0<Esc>3Go2.5<Esc>")
  local second = world:sent("two")
  contains(second, "a, lines 3-5:\n```\n2\n2.5\n3\n```")
  lacks(second, "bee")

  world:command("wall")
  world:quit()
  world:open()
  world:click("3 pins")
  world:see("Pins  3/3")
  world:type("b.txt<CR>")
  world:see(" 2 pins ")
  contains(world:sent("three"), "No longer applies: b.txt")
end)

test("the inspector shows each part with its tokens, and why each rule and skill applies or not", function(world)
  local broken = { [".hypex/steering/bad.md"] = "no frontmatter" }
  world:open({ files = vim.tbl_extend("error", RULES, SKILLS, broken), edit = "src/a.ts", columns = 240 })
  world:sent("a limerick")
  world:command("HypexPrompt")
  for _, text in ipairs({
    "Prompt, for your last message",
    ("System prompt  ~%d tokens"):format(math.ceil(#world:messages()[1].content / 4)),
    "16 tools  ~",
    "● Profile Default",
    "**/*.ts matches src/a.ts, the active editor",
    "○ rule sql  *.sql does not match src/a.ts",
    "the message has: limerick",
    "○ skill audit  none of its telling words",
    "bad.md  not loaded, line 1",
  }) do
    world:see(text)
  end
  world:type("rule sql")
  world:see("SQL-RULE")
  world:type("<CR>")
  world:wait("the rule's file", function()
    return world:eval("expand('%:t')") == "sql.mdc"
  end)
  world:command("3wincmd w")
  world:type("isee @db/0.sql please<Esc>gi")
  world:see("matches db/0.sql, which is mentioned")
  world:type("Next message")
  world:see("select 0;")
  equal(#world.requests, 1)
end)
