local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")

local FILES = {
  ["src/parse.rs"] = "use x;\n\n/// Parses.\nfn parse() {\n    body();\n}\n\nfn twin() {}\n",
  ["src/other/mod.rs"] = "fn twin() { 2 }\n",
  ["lib/mod.rs"] = "// lib\n",
  ["my notes.txt"] = "spaced out\n",
  [".env"] = "TOKEN=fake-secret\n",
}
local COMMIT = "git init -q; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm first"

local function add_diagnostic(world, file, message)
  world:lua(
    "local file, message = ... vim.diagnostic.set(vim.api.nvim_create_namespace('t'), vim.fn.bufadd(file), { { lnum = 4, col = 4, message = message } })",
    file,
    message
  )
end

local function select_function(world)
  world:to_code()
  world:type("4GVjj<Esc>")
end

for _, case in ipairs({
  { "@src/parse.rs, please", "src/parse.rs, lines 1-8:\n```\nuse x;" },
  { "(@parse.rs:4-5).", "src/parse.rs, lines 4-5:\n```\nfn parse() {\n    body();\n```" },
  { "read @my notes.txt now", "spaced out" },
  { 'read @"my notes.txt":1 now', "spaced out" },
  { "in @src/ somewhere", "src/other/\nsrc/other/mod.rs\nsrc/parse.rs\n```" },
  { "why does @parse() fail?", "lines 3-6:\n```\n/// Parses.\nfn parse() {\n    body();\n}\n```" },
  { "see @src/other/mod.rs:twin now", "fn twin() { 2 }" },
  { "sum up @workspace now", "4 files, without ignored and secret ones:\n```\nlib/\n" },
  { "is @twin ok", "could mean 2 things. Write one, such as @src/other/mod.rs:1-1 or @src/parse.rs:8-8", true },
  { "is @mod.rs ok", "@lib/mod.rs or @src/other/mod.rs", true },
  { "is @nothing ok", "@nothing was not attached: There is no such file or symbol.", true },
  { "is @parse.rs:90 ok", "has only 8 lines", true },
  { "is @.env ok", ".env holds secrets", true },
  { "is @../home ok", "outside the workspace", true },
  { "is @selection ok", "Nothing is selected", true },
  { "is @diff ok", "no git repository", true },
}) do
  test(case[1], function(world)
    world:open({ files = FILES, columns = 400 })
    local sent = world:sent(case[1])
    contains(sent, case[2])
    lacks(sent, "fake-secret")
    assert(vim.endswith(sent, case[1]))
    equal(world:screen():find("was not attached") ~= nil, case[3] == true)
  end)
end

test("a path from the home folder ends where the file's name does", function(world)
  world.workspace = world.home .. "/project"
  world:open({ files = FILES })
  contains(world:sent("is @~/project/lib/mod.rs any good?"), "// lib")
end)

test("a shorter fence does not end a block, so nothing in it is a mention", function(world)
  world:open({ files = FILES })
  local sent = world:sent("````\n```\nread @lib/mod.rs now\n````\nand @src/parse.rs too")
  contains(sent, "fn parse")
  lacks(sent, "// lib")
end)

test("an address or a pasted decorator is no mention", function(world)
  world:open({ files = FILES })
  world:turn()
  local message = "ask me@parse.rs about\n@parse\ndef f(): pass"
  equal(world:sent(message), message)
end)

test("@selection, @diagnostics, @buffers and @symbol show the editor as it is, without secrets", function(world)
  world:open({ files = FILES, edit = "src/parse.rs", options = { profile = "local" } })
  world:command("1wincmd w | badd .env | badd lib/mod.rs | 5s/body/typed/")
  select_function(world)
  add_diagnostic(world, "src/parse.rs", "cannot find body")
  add_diagnostic(world, ".env", "bad value fake-secret")
  contains(world:sent("@selection now"), "lines 4-6:\n```\nfn parse() {\n    typed();\n}\n```")
  contains(world:sent("@diagnostics now"), "src/parse.rs:5:5: error: cannot find body")
  assert(world:sent("@buffers now"):find("typed.*// lib.*1 more are left out"))
  contains(world:sent("@parse now"), "typed();")
  lacks(world.requests[4].raw, "fake-secret")
end)

test("@diff and /commit give the real diff, without secrets", function(world)
  world:write(vim.tbl_extend("error", FILES, { deploy = "-----BEGIN RSA PRIVATE KEY-----\nfake-secret\n" }))
  world:shell(COMMIT)
  world:open()
  equal({ world:turn("/commit "), world:draft() }, { "error", "/commit " })
  world:see("no uncommitted changes")
  world:type("<C-u>")
  world:shell(
    "echo MORE=fake-secret | tee -a .env >new.env; rm deploy; echo edited >>lib/mod.rs; echo fresh >'a [b].txt'"
  )
  assert(world:sent("@diff now"):find("%+edited.*a %[b%].txt.*%+fresh.*3 files are left out"))
  assert(world:sent("/commit "):find("%+edited.*Draft a commit message"))
  world:shell("git add a* .env")
  local staged = world:sent("/commit ")
  assert(staged:find("staged changes.*%+fresh") and not staged:find("edited"))
  lacks(world.requests[3].raw, "fake-secret")
end)

test("@diff has room for the small changes beside a huge one", function(world)
  world:write({ ["a.lock"] = "", z = "" })
  world:shell(COMMIT .. "; seq 100000 | tee a.lock >b.lock; echo edited >z; echo fresh >zz")
  world:open()
  local sent = world:sent("@diff now")
  assert(sent:find("a%.lock.*…\n.*%+edited.*b%.lock.*…\n.*%+fresh") and #sent < 210000)
end)

test("@diff gets past a warning for each of many files", function(world)
  local files = { [".gitattributes"] = "* text=auto\n" }
  for number = 1, 400 do
    files[("long"):rep(40) .. number] = "line\r\n"
  end
  world:write(files)
  world:shell(COMMIT .. "; for name in long*; do printf 'more\\r\\n' >>$name; done")
  world:open()
  contains(world:sent("@diff now"), "long400")
end)

test("@diff leaves out a secret in a folder that was a file", function(world)
  world:write({ config = "plain\n" })
  world:shell(COMMIT .. "; rm config; mkdir config; echo K=fake-secret >config/.env; echo fresh >config/a; git add -A")
  world:open()
  local sent = world:sent("@diff now")
  contains(sent, "+fresh")
  lacks(sent, "fake-secret")
end)

for _, case in ipairs({
  { "/explain", "Explain the attached code" },
  { "/tests", "Write tests for the attached code" },
  { "/docs", "doc comments" },
  { "/REVIEW the errors", "Change nothing.\n\nthe errors" },
}) do
  test(case[1] .. " sends the whole active file, or says that there is none", function(world)
    world:open({ files = { long = ("filler\n"):rep(2000) .. "last line\n" } })
    equal({ world:turn(case[1]), world:draft(), #world.requests }, { "error", case[1], 0 })
    world:see("Open a file")
    world:command("1wincmd w | edit long")
    local sent = world:sent("")
    contains(sent, "last line")
    contains(sent, case[2])
  end)
end

test("/fix sends real diagnostics, and /refactor the selection", function(world)
  world:open({ files = FILES, edit = "src/parse.rs" })
  for _, refused in ipairs({
    { "/fix", "no diagnostics" },
    { "/refactor", "Write /refactor" },
    { "/refactor it", "Nothing is selected" },
    { "/fox", "no command /fox" },
  }) do
    equal(world:turn(refused[1] .. " "), "error")
    world:see(refused[2])
    world:type("<C-u>")
  end
  add_diagnostic(world, "src/parse.rs", "cannot find body")
  add_diagnostic(world, "lib/mod.rs", "elsewhere")
  local fix = world:sent("/fix")
  assert(
    fix:find("src/parse.rs:5:5: error: cannot find body.*fn parse.*Fix the attached") and not fix:find("elsewhere")
  )
  select_function(world)
  assert(world:sent("/refactor inline it"):find("## Selection\n\nsrc/parse.rs, lines 4%-6.*inline it$"))
  equal(world:sent("/usr/bin/env is missing"), "/usr/bin/env is missing")
end)

test("/plan and :HypexPlan with a goal make no tool call, and leave the mode alone", function(world)
  world:open({ files = FILES, options = { run_mode = "auto" } })
  world:calls(calls.read("lib/mod.rs"), calls.run("touch marker"))
  assert(world:sent("/plan add a cache"):find("Call no tool.*add a cache$"))
  for _, result in ipairs(world:results()) do
    contains(result, "Blocked")
  end
  world:command("HypexPlan another goal")
  world:finish()
  contains(world:messages()[#world:messages()].content, "Call no tool")
  contains(world:run(calls.read("lib/mod.rs")), "// lib")
  equal(
    { world:read("marker"), world:status().run_mode, world.requests[1].body.tools },
    { nil, "auto", world.requests[4].body.tools }
  )
end)

test("/run goes through the gate", function(world)
  world:open()
  world:say("/run echo @one 'two' | tee out")
  world:see("echo @one 'two' | tee out")
  equal({ world:card().tool, #world.requests }, { "run_command", 0 })
  world:answer("y")
  world:finish()
  equal(world:results(), { "@one two\n[exit code 0]" })
  world:restore("gz")
  world:command("HypexPlan")
  world:sent("/run touch out")
  contains(world:results()[1], "Blocked: Plan mode")
  equal(world:read("out"), nil)
end)

test("/save makes a command with arguments, /help lists it, and /clear archives", function(world)
  world:open({ files = FILES, rows = 70 })
  world:say("/save Port port $1 to $2 for $5, as in @lib/mod.rs now")
  world:see("Saved as /port")
  assert(world:sent("/port parse Go"):find("// lib.*port parse to Go for $5, as in @lib/mod.rs now$"))
  world:turn("check the spelling")
  world:say("/save spell ")
  world:see("Saved as /spell")
  contains(world:sent("/spell in @lib/mod.rs now"), "check the spelling\n\nin @lib/mod.rs now")
  world:say("/save spell other text")
  world:see("exists already")
  equal({ world:draft(), world:read(".hypex/prompts/spell.md") }, { "/save spell other text", "check the spelling\n" })

  world:type("<C-u>/help<CR>")
  for _, text in ipairs({
    "/spell [arguments]",
    "/add-tests",
    "@diagnostics",
    "update_memory",
  }) do
    world:see(text)
  end
  world:see("Scripted title")
  contains(world:transcript(), "Mode **Approve**, profile **Default**")
  world:type("/clear<CR>")
  world:see("New chat")
  equal({ #world.requests, world:status().busy }, { 3, false })
  contains(world:shell("cat " .. table.concat(world:stored("sessions/*"), " ")), '{"type":"archived"}')
end)

test("the slash popup ranks prefix, substring, subsequence, and has the spec's keys", function(world)
  world:open({ files = { [".hypex/prompts/pre.md"] = "x", [".hypex/prompts/rule.md"] = "y" } })
  world:type("/re")
  world:see("/refactor  <instruction>")
  world:wait("the ranking", function()
    return table.concat(world:chat_lines("hypex-popup")):find("^%s*/refactor .*/review.*/pre .*/rule ")
  end)
  world:type("<Down><Down><Up><CR>")
  equal({ world:draft(), #world.requests }, { "/review ", 0 })
  world:type("<C-u>/hp")
  world:see("/help  List")
  world:type("<Tab>")
  equal(world:draft(), "/help ")
  world:type("<C-u>/c")
  world:see("/commit  Draft")
  world:type("<Esc>o")
  world:see_no("/commit  Draft")
  equal({ world:draft(), world:eval("mode()") }, { "/co", "i" })
end)

test("the @ popup merges files and symbols, and what it inserts resolves", function(world)
  world:open({ files = vim.tbl_extend("error", FILES, { envoy = "" }) })
  world:type("see @pars")
  world:see("@parse  src/parse.rs:4")
  world:see("@src/parse.rs")
  world:type("<C-u>see @twin")
  world:see("@src/other/mod.rs:twin")
  world:type("<CR>and @mynot")
  world:see('@"my notes.txt"')
  world:type("<Tab>@env")
  world:see("@envoy")
  lacks(world:screen(), ".env")
  world:type("<C-w><BS>")
  equal(world:draft(), 'see @src/other/mod.rs:twin and @"my notes.txt" ')
  assert(world:sent(""):find("fn twin%(%) { 2 }.*spaced out"))
end)

test("symbols of a language server join the popup, and resolve to their block", function(world)
  world:open({
    files = { ["a.rb"] = "x = 1\ndef greet\n  puts 1\nend\ny = 2\n" },
    edit = "a.rb",
    options = { profile = "local" },
  })
  world:lua([[
    local place = { start = { line = 1, character = 4 }, ["end"] = { line = 1, character = 9 } }
    local answers = {
      initialize = { capabilities = { workspaceSymbolProvider = true } },
      ["workspace/symbol"] = { { name = "greet", kind = 12, location = { uri = vim.uri_from_bufnr(1), range = place } } },
    }
    local function request(method, _, answer)
      vim.schedule(function() answer(nil, answers[method]) end)
      return true, 1
    end
    local function nothing() end
    vim.lsp.start({ cmd = function() return { request = request, notify = nothing, is_closing = nothing, terminate = nothing } end }, { bufnr = 1 })
  ]])
  world:type("@gree")
  world:see("@greet  a.rb:2")
  world:type("<CR>")
  contains(world:sent(""), "a.rb, lines 2-4:\n```\ndef greet\n  puts 1\nend\n```")
end)
