package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachFile parses every Go file of the module, whatever its build tags.
func eachFile(t *testing.T, visit func(path string, positions *token.FileSet, file *ast.File)) {
	files := 0
	require.NoError(t, filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err == nil {
			files++
			visit(path, positions, file)
		}
		return err
	}))
	require.Greater(t, files, 500, "the walk must start at the module's root")
}

func TestOneStepALine(t *testing.T) {
	eachFile(t, func(_ string, positions *token.FileSet, file *ast.File) {
		for _, node := range denseLines(file) {
			t.Errorf("%s: give each step a line of its own", positions.Position(node.Pos()))
		}
	})
}

func TestDenseLinesAreFound(t *testing.T) {
	for body, dense := range map[string]bool{
		"if err := f(); err != nil {}":   false,
		"if s.n = f(); s.n > 0 {}":       false,
		"a, b = b, a":                    false,
		"lo, hi := 0, len(s)":            false,
		"for i, j := 0, f(); i < j; {}":  false,
		"if n++; done {}":                true,
		"if seen[k] = true; !done {}":    true,
		"seen, all = true, append(all)":  true,
		"name, size, kind := a, b, zero": true,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() { "+body+" }", 0)
		require.NoError(t, err)
		assert.Equal(t, dense, len(denseLines(file)) > 0, body)
	}
}

func TestPackagesHaveNamesOfTheirOwn(t *testing.T) {
	folders := map[string]string{}
	eachFile(t, func(path string, _ *token.FileSet, file *ast.File) {
		name := strings.TrimSuffix(file.Name.Name, "_test")
		if other, taken := folders[name]; taken && name != "main" {
			assert.Equal(t, other, filepath.Dir(path), "two packages are named %s", name)
		}
		folders[name] = filepath.Dir(path)
	})
}

// denseLines returns each if whose initializer sets nothing that its condition
// names, and each assignment that does several things.
func denseLines(file *ast.File) []ast.Node {
	var dense []ast.Node
	inLoopHeader := map[ast.Stmt]bool{}
	for node := range ast.Preorder(file) {
		switch s := node.(type) {
		case *ast.ForStmt:
			inLoopHeader[s.Init] = true
			inLoopHeader[s.Post] = true
		case *ast.IfStmt:
			if s.Init != nil && !feeds(s.Init, s.Cond) {
				dense = append(dense, s)
			}
		case *ast.AssignStmt:
			if !inLoopHeader[s] && (len(s.Rhs) > 2 || len(s.Rhs) == 2 && hasCall(s)) {
				dense = append(dense, s)
			}
		}
	}
	return dense
}

// feeds reports whether a statement assigns to something that a condition names.
func feeds(init ast.Stmt, condition ast.Expr) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	named := map[string]bool{}
	for node := range ast.Preorder(condition) {
		if id, ok := node.(*ast.Ident); ok {
			named[id.Name] = true
		}
	}
	for _, target := range assignment.Lhs {
		if named[lastName(target)] {
			return true
		}
	}
	return false
}

// lastName returns the variable or field that an assignment's target ends in.
func lastName(target ast.Expr) string {
	switch e := target.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.IndexExpr:
		return lastName(e.X)
	case *ast.StarExpr:
		return lastName(e.X)
	}
	return ""
}

// hasCall reports whether the values of an assignment call anything but len.
func hasCall(s *ast.AssignStmt) bool {
	for _, value := range s.Rhs {
		for node := range ast.Preorder(value) {
			if call, ok := node.(*ast.CallExpr); ok && lastName(call.Fun) != "len" {
				return true
			}
		}
	}
	return false
}
