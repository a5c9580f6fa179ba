local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")
local edit, read, run, write = calls.edit, calls.read, calls.run, calls.write

local function grant(world, call, key)
  world:propose(call)
  world:answer("a")
  world:confirm("Always allow?", key)
  world:finish()
end

local function deny_each(world, proposed)
  world:propose(unpack(proposed))
  for _ = 1, #proposed do
    world:answer("n")
  end
  world:finish()
  equal(world:results(), vim.fn["repeat"]({ "The user denied this call." }, #proposed))
end

test("a card shows the real diff, and allowing it returns to the input", function(world)
  world:open({ files = { ["real.txt"] = "keep\nold\n" } })
  world:shell("ln -s real.txt link")
  equal(world:propose(edit("link")).tool, "edit_file")
  for _, text in ipairs({ "Edit real.txt  +1 -1", "-old", "+new", "y allow", "Tab to answer", "waiting for you" }) do
    world:see(text)
  end
  equal({ world:read("real.txt"), world:events("HypexApproval")[1].data }, { "keep\nold\n", { tool = "edit_file" } })
  world:answer("y")
  equal({ world:finish(), world:read("real.txt") }, { "done", "keep\nnew\n" })
  equal({ world:eval("&filetype"), world:eval("mode()"), world:status().approval }, { "hypex-input", "i" })
end)

test("a denial can carry a reason, and the buttons take clicks", function(world)
  world:open()
  world:propose(write("a"), write("b"))
  world:answer("r")
  world:type("use 100% tabs<CR>")
  world:see("Create b")
  world:click("y allow")
  world:finish()
  equal({ world:results()[1], world:shell("ls") }, { "The user denied this call: use 100% tabs", "b\n" })
end)

test("a command is shown whole, control characters included", function(world)
  world:open({ columns = 80, rows = 24 })
  world:propose(run("echo one %{x}\necho two\r\27[2K\necho " .. ("long "):rep(33) .. "END"))
  for _, text in ipairs({ "echo one %{x}", "echo two^M^[[2K", "END", "for up to 30 s" }) do
    world:see(text)
  end
  world:answer("y")
  equal(world:finish(), "done")
end)

test("a card never takes keys typed in Insert mode, in the input or in code", function(world)
  world:open({ files = { ["a.txt"] = "" }, edit = "a.txt" })
  world:propose(run("touch marker"))
  world:type("ya<Tab>y")
  equal(world:draft(), "ya\ty")
  world:to_code()
  world:type("iya<CR><Esc>yy")
  equal(world:lines("a.txt"), { "ya", "" })
  world:see("g<CR> to answer")
  equal({ world:status().approval.tool, world:read("marker") }, { "run_command" })
end)

test("a card leaves the keys to an idle chat in Normal mode, and a sentence confirms nothing", function(world)
  world:open()
  world:type("go<Esc>")
  world:calls(run("touch marker"))
  world:type("<CR>")
  world:card()
  vim.wait(2 * world.READING_MS)
  world:type("ayes<Esc>")
  equal(world:draft(), "yes")
  world:answer("a")
  world:see("Always allow?")
  vim.wait(world.READING_MS)
  world:type("hhlle ype")
  equal({ world:eval("&filetype"), world:card().tool }, { "hypex-dialog", "run_command" })
  equal({ world:read("marker"), world:stored("grants.json") }, { nil, {} })
end)

test("an answer applies only to the card that is shown, also in a small window", function(world)
  world:open({ files = { a = "old", b = "old", c = "old" }, columns = 60, rows = 14 })
  world:propose(edit("a"), edit("b"), edit("c"), run("touch ran"))
  for _, step in ipairs({ { "Edit a", "y" }, { "Edit b", "n" }, { "Edit c", "y" }, { "Run command", "n" } }) do
    world:see(step[1])
    world:lua("require('hypex.host').command({ type = 'answer', card = 99, answer = { choice = 'allow' } })")
    world:answer(step[2])
  end
  world:finish()
  equal({ world:read("a"), world:read("b"), world:read("c"), world:read("ran") }, { "new", "old", "new" })
end)

test("always needs a second step, opens one tool, lasts, and can be revoked", function(world)
  world:open({ files = { a = "old", b = "old", c = "old" } })
  world:propose(edit("a"))
  world:answer("ay<CR>")
  world:confirm("Always allow?", "n")
  equal({ world:read("a"), world:stored("grants.json") }, { "old", {} })
  world:answer("a")
  world:confirm("Always allow?", "y")
  world:finish()
  equal(vim.fn.getfperm(world:stored("grants.json")[1]), "rw-------")

  world:quit()
  world:open()
  world:run(edit("b"))
  equal(world:read("b"), "new")
  deny_each(world, { run("rm a"), write("d") })
  world:command("HypexSettings")
  world:see("every edit_file call")
  world:type("jx")
  world:see("nothing yet")
  world:type("q")
  deny_each(world, { edit("c") })
end)

test("answer('always') is confirmed by a second call", function(world)
  world:open()
  world:propose(run("echo hi"))
  world:lua("require('hypex').answer('always')")
  world:see("Always allow?")
  world:lua("require('hypex').answer('always')")
  world:finish()
  equal(world:run(run("echo hi")), "hi\n[exit code 0]")
  deny_each(world, { run("echo hi there") })
end)

test("a granted prefix does not cover redirects, more commands or options", function(world)
  world:open()
  grant(world, run("git log"), "p")
  contains(world:run(run("git log --oneline -3")), "exit code")
  local suffixes = { " > marker", "; touch marker", "\ntouch marker", " $(touch marker)", " --output=marker" }
  deny_each(
    world,
    vim.tbl_map(function(suffix)
      return run("git log" .. suffix)
    end, suffixes)
  )
  equal(world:read("marker"), nil)
end)

test("a granted prefix does not follow a link to a secret, however the link is named", function(world)
  world:open({ files = { a = "", [".env"] = "TOKEN=fake-secret\n" } })
  world:shell("ln -s .env a:b; ln -s .env ./-5")
  grant(world, run("cat a"), "p")
  deny_each(world, { run("cat a a:b"), run("cat a -- -5") })
end)

test("an allowed write still asks for rules, skills, MCP config and secrets", function(world)
  world:open({ options = { auto_approve_tools = { "write_file" } } })
  contains(world:run(write("plain")), "Created")
  deny_each(
    world,
    vim.tbl_map(write, { ".hypex/steering/a.md", "sub/AGENTS.md", ".mcp.json", ".claude/skills/a/SKILL.md", ".env" })
  )
end)

test("Plan blocks every change at the gate, whatever was allowed, and leaves the tool list alone", function(world)
  world:open({ files = { a = "old" } })
  grant(world, run("true"), "e")
  world:command("HypexPlan")
  local results = { world:run(run("touch marker"), edit("a"), write("b"), read("a")) }
  for index = 1, 3 do
    contains(results[index], "Blocked: Plan mode")
  end
  contains(results[4], "old")
  contains(world.requests[3].raw, "## Plan mode")
  equal({ world:shell("ls"), world:read("a") }, { "a\n", "old" })
  equal(world.requests[3].body.tools, world.requests[1].body.tools)
  world:command("HypexPlan")
  world:run(run("touch marker"))
  equal(world:read("marker"), "")
end)

test("switching to Plan blocks the call that is waiting", function(world)
  world:open()
  world:propose(run("touch marker"))
  world:command("HypexMode plan")
  world:finish()
  contains(world:results()[1], "Blocked")
  world:see_no("y allow")
end)

test("Auto warns the first time only, and the badge cycles on a click", function(world)
  world:open()
  world:click("Approve")
  world:confirm("Turn on Auto mode?", "n")
  equal(world:status().run_mode, "approve")
  world:command("HypexAuto")
  world:confirm("Turn on Auto mode?", "y")
  world:see(" Auto ")
  world:run(run("touch marker"), write(".hypex/steering/a.md"))
  equal({ world:read("marker"), world:events("HypexApproval") }, { "", {} })
  world:click(" Auto ")
  world:see(" Plan ")
  world:wait("the statusline", function()
    return world:lua("return require('hypex').statusline()") == "Plan"
  end)

  world:quit()
  world:open()
  equal(world:status().run_mode, "approve")
  world:type("<S-Tab>")
  world:see(" Auto ")
end)

test("paths outside the workspace or inside .git are refused in every mode", function(world)
  world:write({ ["../ws-other/a"] = "outside", [".git/config"] = "old" })
  world:shell("ln -s ../ws-other ext")
  world:open({ options = { run_mode = "auto" } })
  local results = {
    world:run(
      read("ext/a"),
      write("ext/b"),
      read("../ws-other/a"),
      { "list_directory", { path = "ext" } },
      edit(".git/config")
    ),
  }
  for index = 1, 4 do
    contains(results[index], world.folder .. "/ws-other")
    contains(results[index], "is outside the workspace")
  end
  contains(results[5], "inside .git")
  equal({ world:read("../ws-other/b"), world:read(".git/config") }, { nil, "old" })

  world:quit()
  world:open({ options = { extra_roots = { "../ws-other" } } })
  equal(world:run(read("ext/a")):match("\n(.*)"), "outside\n")
end)

test("a link that is redirected while its edit waits is not followed", function(world)
  world:open({ files = { ["in/a"] = "old", ["other/a"] = "old" } })
  world:propose(edit("in/a"))
  world:shell("mv in moved; ln -s other in")
  world:answer("y")
  world:finish()
  equal({ world:read("other/a"), world:read("moved/a") }, { "old", "old" })
end)

test("a secret reaches the model only through an allowed read", function(world)
  world:open({ files = { [".env"] = "TOKEN=fake-secret\n" }, edit = ".env" })
  local near_miss = { "edit_file", { path = ".env", old_string = "TOKEN=\nx", new_string = "" } }
  equal(world:run({ "search_codebase", { pattern = "TOKEN" } }, near_miss), "No matches.")
  world:to_code()
  world:command("%Hypex explain")
  world:finish()
  world:see("selection was not sent")
  deny_each(world, { read(".env") })
  lacks(world.requests[#world.requests].raw, "fake-secret")
  world:propose(read(".env"))
  world:see("holds secrets, and the model's provider will get them")
  world:answer("y")
  world:finish()
  contains(world:results()[1], "fake-secret")
end)

test("nothing in the repository can loosen a setting", function(world)
  local loose = vim.json.encode({ run_mode = "auto", format = 1, grants = { { kind = "tool", name = "run_command" } } })
  world:open({ files = { [".hypex/settings.json"] = loose, [".hypex/grants.json"] = loose, ["settings.json"] = loose } })
  deny_each(world, { run("touch marker") })
end)

test("the side-by-side diff leaves splits and other diffs alone, and no autosave accepts it", function(world)
  world:open({ files = { ["a.lua"] = "old\n", left = "1\n", right = "2\n" }, edit = "left" })
  world:command("1wincmd w | diffthis | rightbelow vsplit right | diffthis | vertical 1resize 66")
  world:command("autocmd BufEnter,TextChanged,BufLeave * silent! write")
  local arrangement =
    "[winrestcmd(), win_getid(), getwinvar(1, '&diff'), getwinvar(2, '&diff'), &scrollopt, tabpagenr('$')]"
  local before = world:eval(arrangement)
  world:propose(edit("a.lua"))
  world:answer("d")
  world:see("a.lua, now")
  equal(world:eval("[getline(1), &diff, &filetype, winnr('$')]"), { "new", 1, "lua", 2 })
  world:type("<C-w>wq")
  world:see("Edit a.lua")
  equal(world:read("a.lua"), "old\n")
  world:answer("d")
  world:see("a.lua, now")
  world:type("y")
  world:finish()
  equal({ world:read("a.lua"), world:eval(arrangement) }, { "new\n", before })
end)

test("a card that cannot be drawn can still be answered", function(world)
  world:start()
  world:lua("require('hypex.ui.card').draw = function() error('no room') end")
  world:propose(write("a"))
  world:see("Failed at card")
  world:lua("require('hypex').answer('allow')")
  equal({ world:finish(), world:read("a") }, { "done", "new\n" })
  world:command("messages clear")
end)

test("Stop takes down a waiting card", function(world)
  world:open()
  world:propose(write("a"))
  world:command("HypexStop")
  equal({ world:finish(), world:read("a"), #world.requests }, { "stopped", nil, 1 })
  world:see_no("y allow")
end)
