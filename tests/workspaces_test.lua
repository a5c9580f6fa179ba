local suite = require("support.suite")
local test, equal = suite.test, suite.equal

test("projects with like names keep their chats apart, and a link to one leads to its chat", function(world)
  local projects = { "a-b", "a/b", "项目", "工程" }
  local function history_in(folder)
    world.workspace = world.folder .. "/" .. folder
    vim.fn.mkdir(world.workspace, "p")
    world:open()
    world:turn(folder)
    world:quit()
    return { world:messages()[2].content, #world:messages() }
  end
  for _, project in ipairs(projects) do
    equal(history_in(project), { project, 2 })
  end
  assert(vim.uv.fs_symlink("a/b", world.folder .. "/link"))
  equal(history_in("link"), { "a/b", 4 })
end)
