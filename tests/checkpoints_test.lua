local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")
local edit, read, run, write = calls.edit, calls.read, calls.run, calls.write

local AUTO = { run_mode = "auto" }
local UNDO, REDO = "<C-M-z>", ":HypexRedoCheckpoint<CR>"
local UNTIL_GO = "touch ../running; until test -e ../go; do sleep 0.02; done"

local function outcomes(files)
  local by_path = {}
  for _, file in ipairs(files) do
    by_path[file.path] = file.outcome
  end
  return by_path
end

-- Runs `meanwhile` while the command is running.
local function during(world, command, meanwhile)
  world:calls(run(command .. "; " .. UNTIL_GO))
  world:say("go")
  world:wait("the command", function()
    return world:read("../running")
  end)
  meanwhile()
  world:write({ ["../go"] = "" })
  return world:finish()
end

test("undo takes back batch after batch, reports, tells the model, and can be redone", function(world)
  world:open({ files = { a = "old\n", gone = "g\n" }, edit = "a", options = AUTO })
  world:calls(edit("a"), write("dir/made"))
  world:calls(run("rm gone; echo more >>a"))
  world:calls(run("true"))
  world:turn()
  for _, text in ipairs({ "Changed 3 files", "- a  +2 -1", "- dir/made  +1 -0  new", "- gone  +0 -1  deleted" }) do
    world:see(text)
  end
  equal(outcomes(world:restore(UNDO)), { a = "restored", gone = "brought back" })
  equal({ world:read("a"), world:read("gone"), world:lines("a") }, { "new\n", "g\n", { "new" } })
  equal(outcomes(world:restore("gz")), { a = "restored", ["dir/made"] = "deleted" })
  world:see("- dir/made  deleted")
  equal({ world:shell("ls"), world:lines("a") }, { "a\ngone\n", { "old" } })
  world:type(UNDO)
  world:see("nothing to undo")

  world:restore(REDO)
  equal({ world:read("a"), world:read("dir/made") }, { "new\n", "new\n" })
  world:turn("next")
  contains(
    world:messages()[#world:messages()].content,
    "Undid the agent's changes:\n- a: restored\n- gone: brought back"
  )
  world:to_code()
  equal(world:eval("&modified"), 0)
  world:type("u")
  equal(world:lines("a"), { "old" })
end)

test("undo works in a new Neovim with the chat closed, and empties the buffer of a deleted file", function(world)
  world:open({ options = AUTO })
  world:run(write("made"))
  world:quit()
  world:start({ edit = "made" })
  world:restore(":HypexUndoCheckpoint<CR>")
  world:see("made: deleted")
  world:command("checktime")
  equal({ world:read("made"), world:lines("made"), world:eval("&modified") }, { nil, { "" }, 0 })
  world:restore(REDO)
  equal(world:lines("made"), { "new" })
end)

test("later edits stay, whether saved or not, and unsaved ones are not saved", function(world)
  world:open({ files = { a = "1\nold\n3\n" }, edit = "a", options = AUTO })
  world:run(edit("a"))
  world:to_code()
  world:type("ggA saved<Esc>:write<CR>GA typed<Esc>")
  contains(world:restore(UNDO)[1].outcome, "later changes kept")
  equal(
    { world:read("a"), world:lines("a"), world:eval("&modified") },
    { "1 saved\nold\n3\n", { "1 saved", "old", "3 typed" }, 1 }
  )
  world:restore(REDO)
  equal({ world:read("a"), world:lines("a") }, { "1 saved\nnew\n3\n", { "1 saved", "new", "3 typed" } })
  world:command("write")
  equal(world:read("a"), "1 saved\nnew\n3 typed\n")
end)

for _, case in ipairs({
  { "back to unsaved", "", "old\n", { "old", "typed" } },
  { "on disk once its buffer is gone", "bwipeout", "old\ntyped\n", {} },
}) do
  test("text that an edit saved along goes " .. case[1], function(world)
    world:open({ files = { a = "old\n" }, edit = "a", options = AUTO })
    world:to_code()
    world:type("otyped<Esc>")
    world:run(edit("a"))
    equal(world:read("a"), "new\ntyped\n")
    world:command(case[2])
    world:restore(UNDO)
    equal({ world:read("a"), world:lines("a") }, { case[3], case[4] })
  end)
end

test("undo keeps legacy bytes and unsaved text together", function(world)
  world:open({ files = { a = "old\r\n\252\r\n" }, edit = "a", options = AUTO })
  world:run(edit("a"))
  world:to_code()
  world:type("GAé<Esc>")
  world:restore(UNDO)
  equal({ world:read("a"), world:lines("a") }, { "old\r\n\252\233\r\n", { "old", "üé" } })
end)

for _, case in ipairs({
  { "n", "mine\n", "new\n" },
  { "y", "mine\n", "old\n" },
  { "m", "<<<<<<< yours\nmine\n=======\nold\n>>>>>>> checkpoint\n", "old\n" },
  { "o", "old\n", "old\n" },
}) do
  test("a conflict is shown and left to the user, who presses " .. case[1], function(world)
    world:open({ files = { a = "old\n", b = "old\n" }, options = AUTO })
    world:run(edit("a"), edit("b"))
    world:write({ a = "mine\n" })
    world:type("<Esc>" .. UNDO)
    world:see("conflicts with a later change")
    world:see("-mine")
    equal(world:read("b"), "new\n")
    world:confirm("Restore which changes?", case[1])
    if case[1] ~= "n" then
      world:restored(1)
    end
    equal({ world:read("a"), world:read("b") }, { case[2], case[3] })
  end)
end

test("what the user saves during a command, or edits while a card waits, is not the batch's", function(world)
  world:open({ files = { mine = "0\n", theirs = "0\n" }, edit = "mine", options = AUTO })
  during(world, "echo 1 >theirs", function()
    world:to_code()
    world:type("A!<Esc>:write<CR>A!<Esc>:write | write copy<CR>")
    world:eval("1")
  end)
  equal(outcomes(world:restore(UNDO)), { theirs = "restored" })
  equal({ world:read("mine"), world:read("copy"), world:read("theirs") }, { "0!!\n", "0!!\n", "0\n" })

  world:command("HypexMode approve")
  world:propose(run("echo 1 >>theirs"), run("echo 2 >>theirs"))
  world:answer("y")
  world:see("echo 2 >>theirs  waiting")
  world:write({ mine = "elsewhere\n" })
  world:answer("y")
  world:finish()
  equal(outcomes(world:restore(UNDO)), { theirs = "restored" })
end)

for _, case in ipairs({
  { "both wrote a file", "echo 1 >a", ":edit!<CR>A!<Esc>:write<CR>" },
  { "a save skipped autocommands", "true", "A!<Esc>:noautocmd write<CR>" },
}) do
  test("undo previews and asks where " .. case[1], function(world)
    world:open({ files = { a = "0\n" }, edit = "a", options = AUTO })
    during(world, case[2], function()
      world:to_code()
      world:type(case[3])
      world:eval("1")
    end)
    world:type(UNDO)
    world:see("you saved it while the command ran")
    world:confirm("Restore which changes?", "a")
    world:restored(1)
    equal(world:read("a"), "0\n")
  end)
end

test("what another Neovim's agent writes during a command is not the batch's", function(world)
  world:open({ files = { a = "old\n", b = "old\n" }, options = AUTO })
  during(world, "echo new >a", function()
    local first = world.editor
    world:open({ options = AUTO })
    world:run(edit("b"))
    world.editor, world.turns_seen = first, 0
  end)
  equal(outcomes(world:restore(UNDO)), { a = "restored" })
  equal(world:read("b"), "new\n")
end)

test("after a crash lost the closing snapshot, undo previews and asks", function(world)
  world:open({ files = { a = "old\n" }, options = AUTO })
  during(world, "echo new >a", function()
    vim.uv.kill(world:host_pid(), "sigkill")
  end)
  world:type("<Esc>" .. UNDO)
  world:see("the host ended before the step did")
  world:confirm("Restore which changes?", "a")
  world:restored(1)
  equal(world:read("a"), "old\n")
end)

test("undo stops a running command and takes back what it has done", function(world)
  world:open({ files = { a = "old\n" }, options = AUTO })
  local outcome = during(world, "echo new >a", function()
    world:restore(UNDO)
  end)
  equal({ outcome, world:read("a"), #world.requests }, { "stopped", "old\n", 1 })
end)

test("a batch does not run without a snapshot unless the user says so, even in Auto", function(world)
  world:open({ options = AUTO })
  world:turn()
  equal({ world:stored("checkpoints"), world:shell("ls -A") }, { {}, "" })
  world:write({ [world:stored("sessions")[1] .. "/../checkpoints"] = "in the way" })
  world:propose(run("touch first"), write("second"))
  world:see("No checkpoint could be taken")
  world:answer("n")
  world:answer("y")
  world:finish()
  equal(world:shell("ls"), "second\n")
  world:type("<Esc>" .. UNDO)
  world:see("nothing to undo")
end)

test("the user's git setup is neither used nor touched", function(world)
  world:write({
    a = "old\n",
    ["../home/.gitconfig"] = "[commit]\ngpgsign = true\n[core]\nhooksPath = ~/hooks\n",
    ["../home/hooks/pre-commit"] = "#!/bin/sh\ntouch ~/hooked\n",
  })
  world:shell("chmod +x ~/hooks/*; git init -q ../scratch; git init -q; git add a")
  local fingerprint = "find .git ../scratch -type f -exec cksum {} + | sort; git status --porcelain"
  local before = world:shell(fingerprint)
  world:open({ options = AUTO, env = { GIT_DIR = world.folder .. "/scratch/.git" } })
  world:run(run("echo new >a"))
  world:restore(UNDO)
  equal({ world:shell(fingerprint), world:read("../home/hooked") }, { before })
  contains(world:shell("git --git-dir .hypex/checkpoints log --format=%s"), "Before run_command echo new >a")
end)

test("undo survives git clean, and names what it does not cover", function(world)
  world:write({ [".gitignore"] = ".env\nbuild/\n", [".env"] = "K=secret\n", ["build/out"] = "", untracked = "u\n" })
  world:shell("git init -q; git add .gitignore")
  world:open({ options = AUTO })
  world:run(run("git clean -fdxq"))
  world:see("Ignored or too large for undo: build/")
  world:command("HypexTimeline")
  world:see("secret, not shown")
  lacks(world:screen(), "K=secret")
  world:type("<Esc>")
  contains(outcomes(world:restore(UNDO)).build, "never kept")
  equal({ world:read(".env"), world:read("untracked") }, { "K=secret\n", "u\n" })
end)

test("undo of a folder's move brings its repository and its ignored folders along", function(world)
  world:write({ [".gitignore"] = "modules/\n", ["api/a"] = "a\n", ["api/modules/m"] = "m\n" })
  world:shell("git init -q; mkdir lib; git init -q lib")
  world:open({ options = AUTO })
  world:run(run("mkdir apps && mv api lib apps"))
  local found = outcomes(world:restore(UNDO))
  equal(
    { found["api/modules"], found["lib/.git"] },
    { "moved back from apps/api/modules", "moved back from apps/lib/.git" }
  )
  equal({ world:read("api/a"), world:read("api/modules/m") }, { "a\n", "m\n" })
  world:shell("test -d lib/.git && test ! -e apps")
end)

test("the question at a conflict counts what is only moved back", function(world)
  world:open({ files = { [".gitignore"] = "modules/\n", a = "old\n", ["api/modules/m"] = "m\n" }, options = AUTO })
  world:run(run("mv api apps; echo new >a"))
  world:write({ a = "mine\n" })
  world:type(UNDO)
  world:see("1 other file can be restored safely")
end)

test("a home folder as workspace falls back to the files in use, with a notice", function(world)
  world.workspace = world.home
  world:open({ files = { seen = "old\n", other = "old\n" }, options = AUTO })
  world:run(read("seen"), run("echo new | tee seen other"))
  world:see("too broad to snapshot")
  equal(outcomes(world:restore(UNDO)), { seen = "restored" })
end)

test("deleting a session's log frees its checkpoints at the next start", function(world)
  world:shell("head -c 2000000 /dev/urandom >big")
  world:open({ options = AUTO })
  world:run(run("rm big"))
  world:quit()
  local store = world:stored("checkpoints")[1]
  world:write({ [store .. "/objects/pack/tmp_pack_stale"] = ("x"):rep(2000000) })
  os.remove(world:stored("sessions/*.jsonl")[1])
  world:open()
  world:wait("the store to shrink", function()
    return tonumber(vim.system({ "du", "-sk", store }):wait().stdout:match("%d+")) < 500
  end)
end)

local function three_batches(world, columns)
  world:open({ files = { a = "0\n" }, options = AUTO, columns = columns, rows = 24 })
  for number, prompt in ipairs({ "alpha", "bravo", "charlie" }) do
    world:calls(edit("a", tostring(number - 1), tostring(number)))
    world:turn(prompt)
  end
  world:type("<Esc>gl")
  world:see("Timeline  3/3")
end

for _, case in ipairs({ { "f", "1\n", "", 160 }, { "c", "3\n", "bravo", 80 }, { "b", "1\n", "bravo", 80 } }) do
  test("the timeline lists, filters, previews, and restores with " .. case[1], function(world)
    three_batches(world, case[4])
    assert(world:screen():find("%d%d:%d%d:%d%d  %+1 %-1  edit_file  charlie"))
    world:see("│+3")
    world:type("<Up>")
    world:see("│+1 ")
    world:type("brvo")
    world:see("Timeline  1/3")
    world:see("│+2")
    world:type("<CR>")
    world:confirm("Go back to before this?", case[1])
    world:wait("the restore", function()
      return world:read("a") == case[2] and world:draft() == case[3]
    end)
    world:turn("delta")
    equal(world.requests[#world.requests].raw:find("charlie") ~= nil, case[1] == "f")
  end)
end

test("the timeline also goes forward to an entry that was undone", function(world)
  three_batches(world)
  world:type("<Esc>")
  for _ = 1, 3 do
    world:restore(UNDO)
  end
  world:type("gl")
  world:see("+1 -1 undone")
  world:type("<CR>")
  world:confirm("Go back to before this?", "f")
  world:restored(4)
  equal(world:read("a"), "2\n")
  world:restore(REDO)
  equal(world:read("a"), "0\n")
end)

test("rewind aborts the stream, drops the exchange for good, and keeps the draft", function(world)
  world:open()
  world:click("↶")
  world:type("<Esc>:HypexRewind<CR>")
  world:see_no("Enter queues")
  world:turn("first")
  world:see("Scripted title")
  local kept = world:messages()
  world:reply({ text = "Half of it", hold = true })
  world:say("second")
  world:see("Half of it")
  world:type("draft")
  world:click("↶")
  equal(world:finish(), "stopped")
  world:see_no("Half of it")
  equal(world:draft(), "second\n\ndraft")
  world:wait("the connection to close", function()
    return world.requests[2].closed
  end)

  world:type("<C-\\><C-n>ggdG")
  world:quit()
  world:open()
  world:turn("third")
  equal(
    world:messages(),
    vim.list_extend(kept, { { role = "assistant", content = "Done." }, { role = "user", content = "third" } })
  )
  world:type("<Esc><C-M-r><Esc>gr")
  world:see("Ask about your code")
  equal({ world:draft(), world:status().session.title }, { "first\n\nthird", "New chat" })
end)

for _, case in ipairs({ { "y", "old\n" }, { "n", "new\n" } }) do
  test("rewind offers to undo the exchange's changes, answered with " .. case[1], function(world)
    world:open({ files = { a = "old\n", earlier = "old\n" }, options = AUTO })
    world:run(edit("earlier"))
    world:run(edit("a"))
    world:command("HypexRewind")
    world:confirm("Undo its changes too?", case[1])
    if case[1] == "y" then
      world:restored(1)
    end
    equal({ world:read("a"), world:read("earlier"), world:draft() }, { case[2], "new\n", "go" })
  end)
end

test("rewinding a message that has not gone out yet leaves the exchange before it", function(world)
  world:open()
  world:turn("first")
  world:lua([[local options = require("hypex")._options
    options.providers.mock.api_key_cmd = { "sleep", "60" }
    require("hypex").setup(options)]])
  world:say("second")
  world:click("↶")
  equal({ world:finish(), world:draft() }, { "stopped", "second" })
  world:command("HypexTimeline")
  world:see("no checkpoints yet")
  contains(world:transcript(), "first")
end)
