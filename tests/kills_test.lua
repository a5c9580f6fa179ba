local suite = require("support.suite")
local test, equal = suite.test, suite.equal

local run = require("support.calls").run

local KILLS, FILES = 100, 80

-- Every file holds its own name and a version, so that a lost, torn or swapped one shows.
local function versions(world)
  local found = {}
  for number = 1, FILES do
    local name = ("d%d/f%d"):format(number % 4, number)
    found[assert(assert(world:read(name), name .. " is gone"):match("^" .. name .. " (%w+)\n$"), name .. " is torn")] =
      true
  end
  return table.concat(vim.fn.sort(vim.tbl_keys(found)), " ")
end

local function set_versions(world, version)
  for number = 1, FILES do
    local name = ("d%d/f%d"):format(number % 4, number)
    world:write({ [name] = name .. " " .. version .. "\n" })
  end
end

-- Kills the host somewhere in the time that `work` is known to take, and brings up another.
local function kill_during(world, milliseconds, work)
  local host = world:host_pid()
  work()
  vim.wait(math.random(0, milliseconds))
  vim.uv.kill(host, "sigkill")
  world:wait("Neovim to notice", function()
    return not world:lua("return require('hypex.host').is_running()")
  end)
  world.replies, world.turns_seen = {}, #world:events("HypexTurnEnd")
  world:turn("again")
end

local function timed(work)
  local start = vim.uv.hrtime()
  work()
  return math.ceil((vim.uv.hrtime() - start) / 1e6)
end

test("killing the host at 100 random points of snapshots and restores loses no file", function(world)
  math.randomseed(1)
  set_versions(world, "user0")
  world:write({ ["inner/.git/HEAD"] = "untouched" })
  world:open({ options = { run_mode = "auto" } })
  world:to_code()
  local function change_all(version)
    return run(("perl -pi -e 's/ .*/ %s/' d*/f*"):format(version))
  end
  local snapshot_ms = timed(function()
    world:run(run("true"))
  end)
  world:run(change_all("agent"))
  local restore_ms = timed(function()
    world:restore("<C-M-z>")
  end)

  for round = 1, KILLS / 2 do
    set_versions(world, "user" .. round)
    kill_during(world, snapshot_ms, function()
      world:calls(run("true"))
      world:say("go")
    end)
    equal(versions(world), "user" .. round)

    world:run(change_all("agent"))
    kill_during(world, restore_ms, function()
      world:type("<C-M-z>")
    end)
    if versions(world) ~= "user" .. round then
      world:restore("<C-M-z>")
    end
    equal(versions(world), "user" .. round)
  end
  equal(
    { tonumber(world:shell("find . -type f | grep -vc '^./.hypex/checkpoints/'")), world:read("inner/.git/HEAD") },
    { FILES + 1, "untouched" }
  )
  world:shell("git --git-dir " .. world:stored("checkpoints")[1] .. " fsck --full")
end)

test("a host that is killed while it holds the store does not hold up another", function(world)
  world:shell("mkdir many; cd many; seq 2000 | split -l 1 -a 3; dd if=/dev/zero of=sparse bs=1 count=0 seek=5000000000")
  world:open({ files = { a = "old\n" }, options = { run_mode = "auto" } })
  local doomed = world:host_pid()
  local first = world.editor
  world:open({ options = { run_mode = "auto" } })
  world:calls(run("sleep 60"))
  first:lua("require('hypex').send('go')")
  world:request(1)
  world:wait("the store", function()
    return world:stored("checkpoints/hypex.lock")[1]
  end)
  vim.uv.kill(doomed, "sigstop")
  world:calls(run("echo new >a; until test -e ../go; do sleep 0.02; done"))
  world:say("go")
  world:see("echo new >a")
  vim.uv.kill(doomed, "sigkill")
  world:wait_until_gone(doomed)
  world:write({ ["../go"] = "" })
  equal({ world:finish(), world:read("a") }, { "done", "new\n" })
  world:restore("<C-M-z>")
  equal(world:read("a"), "old\n")
end)
