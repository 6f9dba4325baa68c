package exec

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// DatabaseProperties returns the properties that the catalog has for a database.
func (e *Env) DatabaseProperties(name string) (map[string]string, error) {
	if err := e.CheckDatabase(name); err != nil {
		return nil, err
	}
	return e.Catalog.NamespaceProperties(e.Ctx, name)
}

// PropertySpellings returns all the names of a property. Sinter stores a property under its own
// name for it, but another engine may have stored the alias.
func PropertySpellings(key string) []string {
	for _, s := range procedures.Inherited() {
		if s.Alias != "" && (key == s.Name || key == s.Alias) {
			return []string{s.Name, s.Alias}
		}
	}
	return []string{key}
}

var secretWords = []string{
	"secret", "password", "token", "credential", "access-key", "access.key", "account-key", "account.key",
	"s3.sse.key", "connection-string", "jsonkey", "header.authorization",
}

// IsSecret reports whether the name of a property suggests that its value must not be shown or copied.
func IsSecret(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

// PublicDefinition returns a table's definition without its secret properties.
func PublicDefinition(table *storage.Table) storage.Definition {
	def := table.Definition()
	maps.DeleteFunc(def.Properties, func(key, _ string) bool { return IsSecret(key) })
	return def
}
