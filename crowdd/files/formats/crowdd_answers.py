"""What `crowdd answers` writes."""

from crowdd.formats import Fields, FileFormat, FileOptions, Table, tidy

_LEFT_OUT = ("replaced", "retracted", "excluded", "removed")


class CrowddAnswers(FileFormat):
    name = "crowdd"
    marks = ("task", "worker", "label", "price", "standing")
    time_columns = ("time",)
    obeys = ()

    def read(self, table: Table, options: FileOptions) -> Fields:
        fields = self.fields(table, options, table.named("label"))
        fields.description = "crowdd's answers"
        standing = table.named("standing").mapped(lambda cell: tidy(cell).casefold())
        for name in _LEFT_OUT:
            if name in standing.values:
                fields.left_out[name] = standing.where(name.__eq__)
        fields.gold = table.find("gold")
        fields.control = standing.mapped(lambda cell: cell if cell == "control" else "")
        return fields
