local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local AUTO = { run_mode = "auto" }

local run = require("support.calls").run

test("the model gets stdout, stderr and the exit code of the unchanged command", function(world)
  world:open({ options = AUTO })
  local failed, bash =
    world:run(run("echo out; echo oops >&2; exit 3"), run("a=(x 'y  z'); printf '%s\\t%s' \"${a[1]}\" \"$PWD\""))
  equal(failed, "out\n[stderr]\noops\n[exit code 3]")
  equal(bash, "y  z\t" .. world.workspace .. "\n[exit code 0]")
end)

test("without bash, commands run in sh", function(world)
  world:shell("mkdir ../bin; ln -s /bin/sh ../bin/sh")
  world:open({ options = AUTO, env = { PATH = world.folder .. "/bin" } })
  equal(world:run(run("echo $0")), "sh\n[exit code 0]")
end)

test("nothing waits for a pager, an editor, a terminal or input", function(world)
  world:shell([[git init -q; git config user.name T; git config user.email t@example.com
    git config core.pager 'sleep 60'; git config core.editor 'sleep 60;:'; git commit -q --allow-empty -m first]])
  world:open({ options = AUTO })
  local log, commit, input, terminal, credential = world:run(
    run("git -p log"),
    run("git commit --allow-empty"),
    run("cat; read line"),
    run("test -t 1 || echo x </dev/tty"),
    run("printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill")
  )
  contains(log, "first")
  for _, result in ipairs({ commit, input, terminal }) do
    contains(result, "[exit code 1]")
  end
  contains(credential, "prompts disabled")
end)

test("a background child neither holds up the call nor outlives Neovim", function(world)
  world:open({ options = AUTO })
  local detach = "perl -MPOSIX -e 'setsid; sleep 60' & echo $! >detached; echo ok"
  equal(
    { world:run(run("sleep 60 & echo $! >pid; echo ok"), run(detach)) },
    { "ok\n[exit code 0]", "ok\n[exit code 0]" }
  )
  vim.uv.kill(world:pid_in("detached"), "sigkill")
  local pid, host = world:pid_in("pid"), world:host_pid()
  equal(vim.uv.kill(pid, 0), 0)
  world:type("<Esc>:qa<CR>")
  world:wait_until_gone(host)
  world:wait_until_gone(pid)
end)

test("a timeout kills the whole group, even what ignores TERM", function(world)
  world:open({ options = AUTO })
  equal(
    world:run(run("(trap '' TERM; sleep 60) & echo $! >pid; echo started; wait", 2500)),
    "started\n[timed out after 2.5 s]"
  )
  world:wait_until_gone(world:pid_in("pid"))
end)

test("floods are bounded in the result, in memory and on disk", function(world)
  world:open({ options = AUTO })
  local results = {
    world:run(
      run("echo early >&2; yes", 2500),
      run("head -c 200000000 /dev/zero | tr '\\0' x; echo END"),
      run("head -c 1000000 /dev/urandom"),
      run("seq 50000")
    ),
  }
  for _, result in ipairs(results) do
    assert(#result < 50000, #result)
    contains(result, "bytes omitted")
  end
  contains(results[1], "[stderr]\nearly")
  contains(results[2], "xEND")
  equal(world:read(results[4]:match("whole output is in (.-)%]")), world:shell("seq 50000"))
  for _, spill in ipairs(world:stored("output/*")) do
    assert(vim.fn.getfsize(spill) <= 16 * 2 ^ 20)
  end
  assert(tonumber(world:shell("ps -o rss= -p " .. world:host_pid())) < 100000)
end)

test("output streams into the chat without its control codes", function(world)
  world:open({ options = AUTO })
  world:calls(run([[printf '10%%\r\033[31mre''d\033[0m\0!\r\n'; until test -e go; do sleep 0.05; done]]))
  world:say("go")
  world:see("│ red!")
  world:write({ go = "" })
  world:finish()
  equal(world:results(), { "red!\n[exit code 0]" })
end)

test("Stop kills the command's children and sends nothing more", function(world)
  world:open({ options = AUTO })
  world:calls(run("sleep 600 & echo $! >pid; wait"), run("touch second"))
  world:say("go")
  local pid = world:pid_in("pid")
  world:type("<C-c>")
  equal(world:finish(), "stopped")
  world:wait_until_gone(pid)
  equal({ world:shell("ls"), #world.requests }, { "pid\n", 1 })
  world:turn()
  equal(
    { world:messages()[4].content, world:messages()[5].content },
    { "[stopped by the user]", "Not run: the user stopped the turn." }
  )
end)

test("a command dies with a host that is killed", function(world)
  world:open({ options = AUTO })
  world:calls(run("trap '' TERM; sleep 60 & echo $! >pid; wait"))
  world:say("go")
  local pid = world:pid_in("pid")
  vim.uv.kill(world:host_pid(), "sigkill")
  world:wait_until_gone(pid)
  equal(world:finish(), "error")
end)

test("a command dies with a host that is killed in its first instant", function(world)
  world:open({ options = AUTO })
  world:calls(run("echo $$ >pid; kill -KILL $PPID; sleep 60"))
  world:say("go")
  world:wait_until_gone(world:pid_in("pid"))
  equal(world:finish(), "error")
end)

test("buffers that a command changed are reloaded, unless they have unsaved changes", function(world)
  world:open({ files = { clean = "a\n", typed = "a\n" }, edit = "clean", options = AUTO })
  world:command("1wincmd w | split typed")
  world:type("Ax<Esc>")
  local result = world:run(run("printf 'b\\r\\n' | tee clean >typed"))
  equal({ world:lines("clean"), world:lines("typed"), world:read("typed") }, { { "b" }, { "ax" }, "b\r\n" })
  contains(result, "typed changed on disk")
  lacks(result, "clean")
  world:command("2wincmd w | write")
  equal(world:read("clean"), "b\r\n")
end)

test("the key is in the request's header and nowhere else", function(world)
  local key = "sk-recognisable"
  world:open({ options = { run_mode = "auto", providers = { mock = { api_key_env = "KEY" } } }, env = { KEY = key } })
  world:run(run("env; ps ax -o args"))
  world:reply({ status = 401, body = vim.json.encode({ error = { message = "Wrong key " .. key } }) })
  equal(world:turn(), "error")
  world:see("API key was refused")
  contains(world.requests[3].head, "Bearer " .. key)
  lacks(world.requests[3].raw, key)
  lacks(world:transcript(), key)
  local host = world:host_pid()
  world:quit()
  world:wait_until_gone(host)
  lacks(world:shell("find .. -type f -exec cat {} +"), key)
end)

test("Stop, and the host's end, reach children that have a process group of their own", function(world)
  world:open({ options = { run_mode = "auto" } })
  world:calls(run("set -m; (trap '' TERM; echo $BASHPID >pid; exec sleep 600) & wait"))
  world:say("go")
  local pid = world:pid_in("pid")
  world:type("<C-c>")
  world:finish()
  world:wait_until_gone(pid)

  world:run(run("set -m; sleep 600 & echo $! >left"))
  vim.uv.kill(world:host_pid(), "sigkill")
  world:wait_until_gone(world:pid_in("left"))
end)
