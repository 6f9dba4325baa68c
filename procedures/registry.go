package procedures

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
)

// A Registry is a set of procedures.
type Registry []*Procedure

// declared holds every procedure of this package, in order of name.
var declared Registry

// declare adds procedures to the package. The file that defines one calls it from init.
func declare(procedures ...*Procedure) {
	declared = append(declared, procedures...)
	slices.SortStableFunc(declared, func(a, b *Procedure) int { return strings.Compare(a.Name, b.Name) })
}

// Builtin returns the procedures of this package that CALL runs.
func Builtin() Registry { return withSyntax(Call) }

// Commands returns the procedures that ALTER TABLE ... EXECUTE runs. They have
// Trino's names, parameters and defaults. The table is the first parameter of each.
func Commands() Registry { return withSyntax(Execute) }

// Statements returns the procedures that have a statement of their own, such as COMPACT and VACUUM.
func Statements() Registry { return withSyntax(ownStatement) }

func withSyntax(syntax Syntax) Registry {
	var r Registry
	for _, p := range declared {
		if p.Syntax == syntax {
			r = append(r, p)
		}
	}
	return r
}

// FindJob returns the procedure of a stored job. command tells one of Commands
// from the other procedure of the same name.
func FindJob(name string, command bool) (*Procedure, error) {
	for _, p := range declared {
		if p.job && p.Name == name && (p.Syntax == Execute) == command {
			return p, nil
		}
	}
	return nil, fault.Errorf(fault.ErrUnsupported,
		"this process does not know the job's procedure %q; run the same version of Sinter everywhere", name)
}

// unsupported says what to use in place of other engines' procedures.
var unsupported = map[string]string{
	"snapshot":              "create an Iceberg table, and import the Parquet files with add_files",
	"migrate":               "create an Iceberg table, and import the Parquet files with add_files",
	"add_files_from_table":  "import the Hive table's folder with CALL add_files",
	"create_changelog_view": "run it in Spark; the table's snapshots metadata table has each commit's counts",
}

// Lookup finds a procedure in any letter case. Its error lists the valid names.
func (r Registry) Lookup(name string) (*Procedure, error) {
	names := make([]string, len(r))
	for i, p := range r {
		if strings.EqualFold(p.Name, name) {
			return p, nil
		}
		names[i] = p.Name
	}
	if instead, ok := unsupported[strings.ToLower(name)]; ok {
		return nil, fault.Errorf(fault.ErrUnsupported, "the procedure %s is not supported; %s", name, instead)
	}
	return nil, fault.Errorf(fault.ErrNoProcedure, "there is no procedure %q%s; the procedures are %s",
		name, suggest.Nearest(name, names), strings.Join(names, ", "))
}
