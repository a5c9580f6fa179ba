local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")
local edit, run, write = calls.edit, calls.run, calls.write

local AUTO = { run_mode = "auto" }
local TEXT = "one\n2\n3\n4\nfive\n6\n7\neight\n"

local function arrive(world, name, line)
  world:wait(name .. ":" .. line, function()
    return vim.deep_equal(world:eval("[expand('%:t'), line('.')]"), { name, line })
  end)
end

-- Leaves the cursor on the first of four hunks: a:1, a:5, a:7 and b:1.
local function start_review(world)
  world:open({ files = { a = TEXT, b = "old\n" }, edit = "a", options = AUTO })
  world:run(edit("a", "one", "uno"), edit("a", "five", "cinco\nfünf"), edit("a", "eight\n", ""), run("echo new >b"))
  world:type("<Esc>gv")
  arrive(world, "a", 1)
  world:see("4 hunks left")
end

test("hunks show in the real buffers, and next and previous cross files", function(world)
  start_review(world)
  local added = world:lua("return vim.api.nvim_get_hl(0, { name = 'DiffAdd' }).bg")
  equal({ world:attributes_of("cinco").background, world:attributes_of("fünf").background }, { added, added })
  for _, removed in ipairs({ "  one  ", "  five  ", "  eight  " }) do
    world:see(removed:sub(3))
  end
  equal(world:eval("[line('$'), &buftype, &modified]"), { 8, "", 0 })
  for _, stop in ipairs({
    { "]h", "a", 5 },
    { "]h", "a", 8 },
    { "]h", "b", 1 },
    { "]h", "a", 1 },
    { "[h", "b", 1 },
    { "[h", "a", 8 },
  }) do
    world:type(stop[1])
    arrive(world, stop[2], stop[3])
  end
  world:type("ghl")
  equal(
    world:eval("map(getqflist(), {_, e -> bufname(e.bufnr) . ':' . e.lnum . ' ' . e.text})"),
    { "a:1 +1 -1", "a:5 +2 -1", "a:9 +0 -1", "b:1 +1 -1" }
  )
end)

test("hunks are kept or reverted one by one, the model is told, and the buffer's own maps come back", function(world)
  start_review(world)
  world:type("ghq")
  world:see_no("hunks left")
  world:command("nnoremap <buffer> ]h mine")
  world:command("HypexReview")
  world:see("4 hunks left")
  world:type("ghk")
  arrive(world, "a", 5)
  world:type("ghr")
  arrive(world, "a", 7)
  world:type("ghr")
  arrive(world, "b", 1)
  world:type("ghk")
  world:see("Every change is reviewed")
  equal({ world:read("a"), world:read("b") }, { (TEXT:gsub("one", "uno")), "new\n" })
  world:command("buffer a")
  equal(world:eval("[maparg(']h', 'n'), maparg('ghk', 'n'), &modified]"), { "mine", "", 0 })
  lacks(world:screen(), "hunks left")
  world:turn()
  contains(world:messages()[#world:messages()].content, "Reverted a hunk in review:\n- a: restored")
  world:restore("<C-M-z>")
  equal({ world:read("a"), world:read("b") }, { TEXT, "old\n" })
end)

test("the user's own edits are no hunks, and outlast a revert of the file", function(world)
  start_review(world)
  world:type("3Gomine<Esc>")
  world:wait("the second hunk to move down", function()
    world:type("gg]h")
    return world:eval("line('.')") == 6
  end)
  world:see("4 hunks left")
  world:type("ghR")
  arrive(world, "b", 1)
  equal({ world:read("a"), table.concat(world:lines("a"), "\n") .. "\n" }, { TEXT, (TEXT:gsub("3\n", "3\nmine\n")) })
  world:type("ghK")
  world:see("Every change is reviewed")
end)

test("reverting the file spares the hunks that were kept", function(world)
  start_review(world)
  world:type("ghk")
  arrive(world, "a", 5)
  world:type("ghR")
  arrive(world, "b", 1)
  equal(world:read("a"), (TEXT:gsub("one", "uno")))
end)

test("a hunk can be seen side by side, and commented on", function(world)
  start_review(world)
  world:type("ghd")
  world:see("a, without the changes")
  equal(world:eval("[&diff, getbufline(winbufnr(1), 1), getline(1)]"), { 1, { "one" }, "uno" })
  world:type("q]hghcwhy German?<CR>")
  world:finish()
  contains(
    world:messages()[#world:messages()].content,
    "About your change to a:5:\n```diff\n-five\n+cinco\n+fünf\n```\n\nwhy German?"
  )
  equal(world:eval("[expand('%:t'), tabpagenr('$')]"), { "a", 1 })
end)

test("created, deleted, binary, secret and chmodded files are reviewed too, over the whole session", function(world)
  world:open({ files = { [".env"] = "K=1\n", binary = "\0a", gone = "was here\n", script = "s\n" }, options = AUTO })
  world:run(write("made"))
  world:run(run("echo K=hidden >.env; printf '\\0b' >binary; rm gone; chmod +x script"))
  world:command("HypexReview turn")
  world:see("4 hunks left")
  world:command("HypexReview session")
  for count, note in ipairs({ "secret, not shown", "binary", "deleted", "new", "mode 644 → 755" }) do
    world:see(("%d hunk%s left, 1 here  %s"):format(6 - count, count == 5 and "" or "s", note))
    lacks(world:screen():gsub("echo K=hidden", ""), "K=hidden")
    world:type("ghr")
  end
  world:see("Every change is reviewed")
  equal(
    { world:read(".env"), world:read("binary"), world:read("gone"), world:read("made") },
    { "K=1\n", "\0a", "was here\n" }
  )
  equal({ vim.fn.getfperm(world:path("script")), world:eval("[&buftype, winnr('$')]") }, { "rw-r--r--", { "", 3 } })
end)

test("a hunk that the user has edited asks before it is reverted", function(world)
  start_review(world)
  world:type("A mine<Esc>:write<CR>ghr")
  world:see("-uno mine")
  world:confirm("Revert your own lines?", "y")
  world:restored(1)
  equal(world:lines("a")[1], "one")
end)

test("what the agent does about a comment joins the review, and a deleted buffer rejoins it", function(world)
  start_review(world)
  world:type("ghk")
  arrive(world, "a", 5)
  world:calls(edit("a", "3", "three"), write("c"))
  world:type("ghcmore<CR>")
  world:see("5 hunks left, 3 here")
  world:command("edit b | bdelete a")
  world:see("1 here")
  world:type("[h")
  arrive(world, "a", 8)
  world:type("[h[h")
  arrive(world, "a", 3)
end)

test("a private key is known by its text, also once deleted or while unsaved", function(world)
  local key = "-----BEGIN OPENSSH PRIVATE KEY-----\nfakekeybody\n"
  world:open({ files = { deploy = key, notes = "" }, edit = "notes", options = AUTO })
  world:lua("vim.fn.setbufline('notes', 1, vim.split(..., '\\n'))", key)
  world:run(run("rm deploy"), calls.read("notes"), { "search_codebase", { pattern = "fakekey" } })
  world:command("HypexReview")
  world:see("secret, not shown")
  world:type("ghcwhy?<CR>")
  world:finish()
  lacks(world.requests[#world.requests].raw, "fakekeybody")
end)
