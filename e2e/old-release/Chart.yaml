apiVersion: v2
name: old-release
description: The objects of an NFD release that bear on a migration. Nothing runs its pods.
version: 1.0.0
