package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/sinter/sinter/internal/suggest"
)

const (
	configFlag   = "config"
	propertyFlag = "catalog-property"
)

// isSetting reports whether the environment and the config file can set a flag.
// The other flags make sense only on one command line.
func isSetting(f *pflag.Flag) bool { return f.Name != "help" && f.Name != "execute" }

// configure sets each flag that the command line left out: from the environment, or else from the config file.
func configure(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if err := readEnvironment(flags); err != nil {
		return err
	}

	config := flags.Lookup(configFlag)
	if config == nil || config.Value.String() == "" {
		return nil
	}
	name := config.Value.String()
	text, err := os.ReadFile(name)
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	if err := readConfig(text, flags, configKeys(cmd.Root())); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readEnvironment sets each flag, such as --memory-limit, from its variable, such as SINTER_MEMORY_LIMIT.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		errs = append(errs, setFromEnvironment(f))
	})
	return errors.Join(errs...)
}

func setFromEnvironment(f *pflag.Flag) error {
	name := "SINTER_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
	value := os.Getenv(name)
	if value == "" || !isSetting(f) {
		return nil
	}
	if f.Name == propertyFlag {
		lines := strings.FieldsFunc(value, func(c rune) bool { return c == '\n' || c == '\r' })
		return prepend(f, lines)
	}
	if f.Changed {
		return nil
	}

	f.Changed = true
	if err := f.Value.Set(value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// prepend puts values before those that a repeated flag has already, so that those still win.
func prepend(f *pflag.Flag, values []string) error {
	list := f.Value.(pflag.SliceValue)
	return list.Replace(append(values, list.GetSlice()...))
}

// configKeys returns the settings of all commands, since they share one file.
func configKeys(root *cobra.Command) []string {
	keys := map[string]bool{}
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if isSetting(f) && !f.Hidden && f.Name != configFlag {
				keys[f.Name] = true
			}
		})
	}
	return slices.Sorted(maps.Keys(keys))
}

// readConfig sets flags from the text of a config file, which may have only the given keys.
func readConfig(text []byte, flags *pflag.FlagSet, keys []string) error {
	root, err := parseYAML(text)
	if err != nil || root == nil {
		return err
	}
	return eachPair(root, func(key string, value *yaml.Node) error {
		if !slices.Contains(keys, key) {
			return fmt.Errorf("line %d: there is no setting %q%s; the keys are the flags' names",
				value.Line, keyOnly(key), suggest.Nearest(key, keys))
		}
		f := flags.Lookup(key)
		if f == nil {
			return nil // The setting is another command's.
		}
		if key != propertyFlag {
			return setFromFile(f, value)
		}

		pairs, err := propertyPairs(value)
		if err != nil {
			return err
		}
		return prepend(f, pairs)
	})
}

// setFromFile gives a flag its value from the file, unless it has one. A flag that repeats may have a list.
func setFromFile(f *pflag.Flag, value *yaml.Node) error {
	items := []*yaml.Node{value}
	if _, repeats := f.Value.(pflag.SliceValue); repeats && value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	given := f.Changed
	for _, item := range items {
		text, err := scalar(f.Name, item)
		if err != nil || given {
			return err
		}
		if err := f.Value.Set(text); err != nil {
			return fmt.Errorf("line %d: %s: %w", item.Line, f.Name, err)
		}
		f.Changed = true
	}
	return nil
}

// keyOnly returns a key that is safe to show. It cuts off what a slip such as
// "token=SECRET:" has made part of the key.
func keyOnly(key string) string {
	if i := strings.IndexAny(key, "=: "); i >= 0 {
		return key[:i+1] + "…"
	}
	return key
}

// yamlProblem matches a parser's message up to its first quotation of the file, which may hold secrets.
var yamlProblem = regexp.MustCompile(`^yaml: ((line \d+: )?[^'"` + "`" + `]+)`)

// parseYAML returns the root of a file's one document, or nil for a file without settings.
func parseYAML(text []byte) (*yaml.Node, error) {
	var file yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&file)
	if err != nil && !errors.Is(err, io.EOF) {
		problem := "it cannot be parsed"
		if m := yamlProblem.FindStringSubmatch(err.Error()); m != nil {
			problem = strings.TrimSpace(m[1])
		}
		return nil, fmt.Errorf("this is not YAML (%s); indent with spaces, and put odd values in single quotes",
			problem)
	}
	if errors.Is(err, io.EOF) || file.Content[0].Tag == "!!null" {
		return nil, nil //nolint:nilnil // An empty file is valid.
	}

	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is a second YAML document, after ---; put all settings in one")
	}
	return file.Content[0], nil
}

// eachPair visits the entries of a mapping. It resolves aliases, and gives each value the line of its key.
func eachPair(n *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf(`line %d: expected lines of "key: value"`, n.Line)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		if seen[key] {
			return fmt.Errorf("line %d: %q is given twice", pair[0].Line, keyOnly(key))
		}
		seen[key] = true

		value := *pair[1]
		if value.Alias != nil {
			value = *value.Alias
		}
		value.Line = pair[0].Line
		if err := visit(key, &value); err != nil {
			return err
		}
	}
	return nil
}

// scalar returns a value as it was typed, so that a key of 007 or 1e5 stays text.
func scalar(key string, n *yaml.Node) (string, error) {
	hasCustomTag := !strings.HasPrefix(n.Tag, "!!") // as an unquoted value that starts with ! has
	if n.Kind != yaml.ScalarNode || n.Tag == "!!null" || hasCustomTag {
		return "", fmt.Errorf("line %d: %s needs one value; put an odd one in single quotes", n.Line, keyOnly(key))
	}
	return n.Value, nil
}

// propertyPairs returns a mapping's entries as KEY=VALUE.
func propertyPairs(n *yaml.Node) ([]string, error) {
	var pairs []string
	err := eachPair(n, func(key string, value *yaml.Node) error {
		text, err := scalar(key, value)
		pairs = append(pairs, key+"="+text)
		return err
	})
	return pairs, err
}
