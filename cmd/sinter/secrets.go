package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var secretReference = regexp.MustCompile(`\$\{(env|file):([^}]*)\}`)

// expandSecrets replaces each ${env:NAME} and ${file:PATH} in the value of a setting.
func expandSecrets(setting, value string) (string, error) {
	var errs []error
	value = secretReference.ReplaceAllStringFunc(value, func(ref string) string {
		m := secretReference.FindStringSubmatch(ref)
		secret, err := readSecret(m[1], m[2])
		if err == nil && secret == "" {
			err = fmt.Errorf("%s is empty or not set", ref)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", setting, err))
		}
		return secret
	})
	return value, errors.Join(errs...)
}

func readSecret(source, name string) (string, error) {
	if source == "env" {
		return os.Getenv(name), nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	// Editors add a byte order mark and a line end, which are not part of the secret.
	secret := strings.TrimPrefix(string(text), "\uFEFF")
	return strings.TrimRight(secret, "\r\n"), nil
}

// propertyKey matches the keys of catalog properties. It is strict, so that a secret
// which was given in place of a key nearly always fails, and is not shown in a message.
var propertyKey = regexp.MustCompile(`^[a-z][a-z0-9-]*(\.[\w.-]+)?$`)

// parseProperties reads KEY=VALUE pairs, of which the last for a key counts.
func parseProperties(pairs []string) (map[string]string, error) {
	properties := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || !propertyKey.MatchString(key) {
			return nil, errors.New("a catalog property is not KEY=VALUE with a key such as s3.endpoint; " +
				"it is not shown, since it may be a secret")
		}
		properties[key] = value
	}

	for key, value := range properties {
		expanded, err := expandSecrets("catalog property "+key, value)
		if err != nil {
			return nil, err
		}
		properties[key] = expanded
	}
	return properties, nil
}
